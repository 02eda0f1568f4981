import { posix } from 'node:path';
import { isLive, type Resource, usesOf } from '../../model/resource.ts';
import type { Claim, JudgedOwner } from '../../model/source.ts';
import { ANYTHING, volumeUse } from '../../model/use.ts';
import { judgeUnused, unusedResources } from '../verdicts.ts';
import { lastUserAmong, pluginDown, withoutPlugin } from '../volumes.ts';
import type { KubernetesNode } from './api.ts';
import type { PodOnHost } from './attribute.ts';
import { NEEDS_PLUGIN, type PodVolumePath } from './csi-layout.ts';
import { notEmpty } from './directories.ts';
import { type Kubelet, KUBELETS_TURN_MS, momentOf, msSince } from './kubelet.ts';
import { type Memo, storedName } from './memo.ts';
import type { FindPlugin } from './plugins.ts';
import { KUBERNETES } from './record.ts';
import { mayBelong, type MountFacts, usersOfStaging } from './staging.ts';

export interface JudgedPod extends JudgedOwner {
  readonly onHost: PodOnHost;
  readonly memo?: Memo;
}

export interface VolumeFacts extends MountFacts {
  readonly node: KubernetesNode | undefined;
  readonly findPlugin: FindPlugin;
}

/** Notes when a pod's last volume was unmounted, which begins the kubelet's turn to finish it. */
export function withUnmountTime(memo: Memo, { published }: PodOnHost, kubelet: Kubelet): Memo {
  if (published.some(({ mounted }) => mounted)) return { ...memo, mounted: true, since: undefined };
  return memo.mounted ? { ...memo, mounted: undefined, since: momentOf(kubelet) } : memo;
}

/** What a dead kubelet last reported is ignored. */
const isReportedInUse = ({ volume }: PodVolumePath, { kubelet, node }: VolumeFacts): boolean =>
  kubelet.process !== undefined &&
  volume !== undefined &&
  node?.status.volumesInUse?.includes(`kubernetes.io/csi/${volume.driver}^${volume.handle}`) === true;

/**
 * Safety rule 12. A live kubelet cannot finish a volume without its record. It has lost track of one only if that is
 * from before its start. It looks for pods' volumes as it starts, so for those it also gets its turn after the unmount.
 */
function kubeletNeedsRecord(path: PodVolumePath, facts: VolumeFacts, memo?: Memo): boolean {
  const { process, startedAt = 0 } = facts.kubelet;
  if (process === undefined) return false;
  if ((path.writtenAt ?? Infinity) >= startedAt || isReportedInUse(path, facts)) return true;
  return memo?.mounted === true || (memo?.since !== undefined && msSince(memo.since, facts.kubelet) < KUBELETS_TURN_MS);
}

/** Being unmounted does not prove being released: a session or an inline volume's storage can remain. */
async function withCall(path: PodVolumePath, { kubelet, findPlugin }: VolumeFacts): Promise<PodVolumePath> {
  const { id, volume, mounted, sharedRecord, record = sharedRecord ?? '', uses = [] } = path;
  if (path.isUnstaged) return path;
  if (!volume) return mounted ? withoutPlugin(path, 'VolumeUnknown', `${record} cannot be read`) : path;
  const socket = await findPlugin(volume.driver, kubelet.root);
  if (socket) {
    const call = { socket, volumeId: volume.handle, path: kubelet.writtenRoot + id.slice(kubelet.root.length) };
    return { ...path, call, uses: [...new Set([...uses, NEEDS_PLUGIN])] };
  }
  // Nobody would ever clear the directory of a dead kubelet's pod, and its staging path keeps the volume's name.
  const isAbandoned = !mounted && path.step === 'unpublish' && kubelet.process === undefined;
  return isAbandoned ? path : pluginDown(path, volume.driver);
}

const mayBePlugin = (pod?: JudgedPod): boolean => pod?.onHost.containers.some(({ mounter }) => mounter) ?? false;

interface Released {
  readonly path: PodVolumePath;
  readonly lastUser?: JudgedPod;
  /** The leaks' own mounts of it, which must go first. */
  readonly mounts: readonly string[];
  /** Its users that no teardown will end. */
  readonly claims: readonly Claim[];
}

/** Undefined for a staging path that a kept pod uses, or that the kubelet has yet to finish. */
function release(staging: PodVolumePath, judgedPods: readonly JudgedPod[], facts: VolumeFacts): Released | undefined {
  // A kubelet that has not finished with a pod assumes that its volume is staged, and would not stage it again.
  const isPublished = judgedPods.some(({ verdict, onHost, memo }) =>
    onHost.published.some(
      (path) => mayBelong(staging, path) && (verdict.is !== 'unwanted' || kubeletNeedsRecord(path, facts, memo)),
    ),
  );
  const keepsRecord = kubeletNeedsRecord(staging, facts);
  if (isPublished || isReportedInUse(staging, facts) || (keepsRecord && !staging.mounted)) return undefined;

  const judgedPodOf = (uid?: string): JudgedPod | undefined => judgedPods.find(({ owner }) => owner.id === uid);
  const users = usersOfStaging(staging, facts).filter(({ pod, mount }) => mount ?? !mayBePlugin(judgedPodOf(pod)));
  if (users.some(({ pod }) => (judgedPodOf(pod)?.verdict.is ?? 'unwanted') !== 'unwanted')) return undefined;
  const strangers = users.filter(({ pod, mount }) => {
    const resources = judgedPodOf(pod)?.onHost.resources ?? [];
    return !resources.some((one) => (mount ? one.id === mount && one.step === 'unpublish' : isLive(one)));
  });

  const volume = staging.volume?.name ?? staging.id;
  const use = volumeUse(volume);
  return {
    path: { ...staging, keepsRecord, vetoedBy: [use, ANYTHING] },
    lastUser: staging.stranger
      ? undefined
      : lastUserAmong(
          judgedPods,
          ({ onHost }) => onHost.published.some((path) => path.volume?.name === volume),
          ({ memo }) => memo?.volumes?.includes(storedName(volume)),
        ),
    mounts: users.flatMap(({ mount }) => mount ?? []),
    claims: strangers.map(({ name }) => ({ by: name, ports: [], uses: [use] })),
  };
}

/** Safety rule 12. A kubelet forgets a staged volume as it starts, which is also when that pod's replacement comes. */
function afterKubeletsStart(judged: JudgedOwner, { runningMs = Infinity }: Kubelet): JudgedOwner {
  const { verdict } = judged;
  if (verdict.is !== 'unwanted' || runningMs >= KUBELETS_TURN_MS) return judged;
  const message = `${verdict.message}; the kubelet has just started, and may still take it`;
  return { ...judged, verdict: { ...verdict, message, basis: 'kubelet starting', leastGraceMs: KUBELETS_TURN_MS } };
}

/** Gives each staging path that nobody uses to a leak, and prepares every leak's volumes for their plugin. */
export async function withVolumes(
  judgedPods: readonly JudgedPod[],
  stagings: readonly PodVolumePath[],
  facts: VolumeFacts,
): Promise<{ judged: JudgedOwner[]; claims: Claim[] }> {
  const released = stagings.flatMap((staging) => release(staging, judgedPods, facts) ?? []);
  const withUses = (one: Resource): Resource => {
    const staged = released.find(({ mounts }) => mounts.includes(one.id))?.path.vetoedBy?.[0];
    return staged && (one.kind === 'mount' || one.kind === 'csi-mount')
      ? { ...one, uses: [...usesOf(one), staged] }
      : one;
  };

  const pods = judgedPods.map(async (judgedPod): Promise<JudgedOwner> => {
    const { onHost, verdict, memo, owner, traits } = judgedPod;
    const inherited = released.filter(({ lastUser }) => lastUser === judgedPod).map(({ path }) => path);
    const names = [...onHost.published, ...inherited].flatMap(({ volume }) => (volume ? storedName(volume.name) : []));
    const volumes = [...new Set(names)];
    const { occupants, unlessRunning } = onHost;
    const kept = { owner, verdict, traits, occupants, unlessRunning, memo: memo && { ...memo, volumes } };
    // Safety rule 8: what may be a CSI plugin goes last.
    const others = judgedPod.resources
      .filter(({ kind }) => kind !== 'csi-mount')
      .map((one): Resource => (isLive(one) && mayBePlugin(judgedPod) ? { ...one, vetoedBy: [NEEDS_PLUGIN] } : one));
    if (verdict.is !== 'unwanted') return { ...kept, resources: [...others, ...onHost.published] };

    const published = onHost.published.map((one) => ({ ...one, keepsRecord: kubeletNeedsRecord(one, facts, memo) }));
    const spare = published.filter(({ mounted, keepsRecord, stranger }) => stranger ?? (keepsRecord && !mounted));
    const going = [...published.filter((path) => !spare.includes(path)), ...inherited];
    const paths = await Promise.all(going.map((path) => withCall(path, facts)));
    return { ...kept, verdict: { ...verdict, spare }, resources: [...others, ...paths].map(withUses).concat(spare) };
  });
  const unused = released
    .filter(({ lastUser }) => !lastUser)
    .map(async ({ path }) => {
      const id = `staging/${/([^/]+\/[^/]+)\/globalmount$/.exec(path.id)?.[1] ?? `volumeDevices/${posix.basename(path.id)}`}`;
      if (path.stranger)
        return { ...unusedResources(KUBERNETES, id, [path]), verdict: notEmpty(path.stranger, facts.kubelet) };
      return afterKubeletsStart(
        judgeUnused(unusedResources(KUBERNETES, id, [await withCall(path, facts)])),
        facts.kubelet,
      );
    });
  return { judged: await Promise.all([...pods, ...unused]), claims: released.flatMap(({ claims }) => claims) };
}
