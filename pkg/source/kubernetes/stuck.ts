// Why a pod is stuck in Terminating. The kubelet still owns it, so allocgc only names the obstacle (safety rule 12).
import { posix } from 'node:path';
import { isWithin } from '../../host/mounts.ts';
import { describeProcess } from '../../host/processes.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import type { Finding } from '../../model/reason.ts';
import { quoted } from '../../model/text.ts';
import type { Pod } from './api.ts';
import type { PodOnHost } from './attribute.ts';
import type { PodVolumePath } from './csi-layout.ts';
import { moveAside } from './directories.ts';
import type { VolumeFacts } from './volumes.ts';

/** The kubelet has then tried each volume at least twice. */
const STUCK_MS = 5 * 60_000;
const AS_RECORD = '{"driverName":"{{.spec.csi.driver}}","volumeHandle":"{{.spec.csi.volumeHandle}}"}';

const named = (processes: readonly ProcessFacts[]): string => processes.slice(0, 3).map(describeProcess).join(', ');
const kill = (processes: readonly ProcessFacts[]): string => `\`kill ${processes.map(({ pid }) => pid).join(' ')}\``;

/** What makes an unmount of this path fail. A mirror of the kubelet's root counts, so a path is known by its end. */
function whyBusy(point: string, { kubelet, openers, mounts }: VolumeFacts): string | undefined {
  const end = point.slice(kubelet.root.length);
  const holders = openers.of((target) => `${target}/`.includes(`${end}/`));
  if (holders.length > 0) return `${named(holders)} keeps ${point} busy; run ${kill(holders)} on the node to end it`;
  const inner = mounts.findLast(({ id }) => id !== point && isWithin(id, point))?.id;
  return inner && `the mount at ${inner} keeps ${point} busy; run \`umount -- ${quoted(inner)}\` on the node`;
}

async function volumeObstacle(path: PodVolumePath, record: Pod, facts: VolumeFacts): Promise<string> {
  const { id, volume, mounted, stranger } = path;
  const name = posix.basename(posix.dirname(id));
  if (!volume) {
    const file = path.record ?? path.sharedRecord ?? '';
    const print = `kubectl get pv ${quoted(name)} -o ${quoted(`go-template=${AS_RECORD}`)}`;
    return `the kubelet's record of volume ${name} is missing or damaged; write the output of \`${print}\` to ${file} on the node`;
  }
  if (!(await facts.findPlugin(volume.driver, facts.kubelet.root))) {
    const list = `kubectl get pods --all-namespaces --field-selector spec.nodeName=${record.spec.nodeName ?? ''}`;
    return `the CSI driver ${volume.driver} of volume ${name} does not run on this node; start its node plugin again, which \`${list}\` should list`;
  }
  if (stranger) {
    return `volume ${name} is not mounted, but ${stranger} is in its place, and may be a user's data; move it away on the node with ${moveAside(stranger, facts.kubelet)}`;
  }
  const failing = `the CSI driver ${volume.driver} does not release volume ${name}; read its log`;
  if (!mounted || path.map) return failing;
  return whyBusy(id, facts) ?? `${failing}, or run \`umount -- ${quoted(id)}\` on the node`;
}

/** In the order in which the kubelet ends a pod: its containers, its volumes, its cgroup, and then its record. */
async function obstaclesOf(record: Pod, onHost: PodOnHost, facts: VolumeFacts): Promise<string[]> {
  const { kubelet, processes } = facts;
  if (!kubelet.process) return ['the kubelet is not running on this node; start it'];
  const running = onHost.containers.find(({ live }) => live);
  if (running) return [`its container ${running.task ?? ''} still runs; run \`crictl stop ${running.id}\` on the node`];
  const busy = onHost.resources.flatMap(({ kind, id }) => (kind === 'mount' && whyBusy(id, facts)) || []);
  const volumes = await Promise.all(onHost.published.map((path) => volumeObstacle(path, record, facts)));
  if (busy.length + volumes.length > 0) return [...busy, ...volumes];
  const members = processes.membersOf(onHost.owner.id);
  if (members.length > 0)
    return [`${named(members)} is still in its cgroup; run ${kill(members)} on the node to end it`];
  const { finalizers = [] } = record.metadata;
  return finalizers.map((name) => `it waits for the finalizer ${name}; check the controller that removes it`);
}

export async function stuckFinding(
  record: Pod,
  onHost: PodOnHost,
  serverTimeMs: number,
  facts: VolumeFacts,
): Promise<Finding[]> {
  const { namespace, name, deletionTimestamp } = record.metadata;
  if (!(serverTimeMs - Date.parse(deletionTimestamp ?? '') > STUCK_MS)) return [];
  const obstacles = (await obstaclesOf(record, onHost, facts)).slice(0, 2).join('. Also, ');
  const message = obstacles
    ? `it should have ended long ago, but ${obstacles}`
    : `it should have ended long ago; \`kubectl describe pod --namespace ${namespace} ${name}\` shows why it has not`;
  return [{ reason: 'StuckStopping', message }];
}
