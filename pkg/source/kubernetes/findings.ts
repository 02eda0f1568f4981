import { programOf } from '../../host/processes.ts';
import type { CniCache } from '../../model/kinds/network.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import type { Finding } from '../../model/reason.ts';
import { hostPortsOf } from '../../model/resource.ts';
import type { Pod } from './api.ts';
import type { PodOnHost } from './attribute.ts';
import { isActive, isRunningPod, portsOf } from './record.ts';

const STUCK_MS = 5 * 60_000;

const command = (verb: string, { metadata: { namespace, name } }: Pod): string =>
  `\`kubectl ${verb} pod --namespace ${namespace} ${name}\``;

function stuckStopping(record: Pod, serverTimeMs: number): Finding | undefined {
  if (!(serverTimeMs - Date.parse(record.metadata.deletionTimestamp ?? '') > STUCK_MS)) return undefined;
  const message = `it should have ended long ago; ${command('describe', record)} shows why it has not`;
  return { reason: 'StuckStopping', message };
}

/** Only the CNI result of its ready sandbox shows what its network should be, so any other shape gives no finding. */
function networkFault(record: Pod, { containers, namespaces, resources }: PodOnHost): string | undefined {
  const sandbox = containers.find(({ state }) => state === 'ready')?.id;
  const results = resources.filter((one): one is CniCache => one.kind === 'cni-cache' && one.holder === sandbox);
  const given = results.flatMap(({ addresses }) => addresses).filter((address) => !/^(127\.|::1$)/.test(address));
  // gVisor takes the address out of the namespace. Its tasks, like those in a virtual machine, do not run there.
  const running = containers.filter(({ state }) => state === 'running').map(({ id }) => id);
  const inside = namespaces.find(({ processes }) =>
    processes.some(({ container = '' }) => running.includes(container)),
  );
  if (given[0] && inside && !given.some((address) => inside.addresses.includes(address))) {
    return `its network namespace has lost the address ${given[0]}`;
  }
  if (running.length === 0 || !results.some(({ portmap }) => portmap === 'iptables')) return undefined;
  const forwarded = resources.flatMap((one) => (one.kind === 'iptables' ? hostPortsOf(one) : []));
  // portmap writes no rule for a host address of another family than the pod's.
  const lost = portsOf(record.spec.containers)
    .filter(({ address }) => given.some((own) => !address || own.includes(':') === address.includes(':')))
    .find(({ port, protocol }) => !forwarded.some((one) => one.port === port && one.protocol === protocol));
  return lost && `no rule forwards its host port ${lost.port}`;
}

function brokenNetwork(record: Pod, onHost: PodOnHost): Finding | undefined {
  const fault = isRunningPod(record) && !record.spec.hostNetwork ? networkFault(record, onHost) : undefined;
  if (fault === undefined) return undefined;
  return { reason: 'BrokenNetwork', message: `${fault}; ${command('delete', record)} lets its controller replace it` };
}

/** A sandbox that is being made has a process before it is listed, so only a pod with a ready one is checked. */
function strayProcess(record: Pod, { containers }: PodOnHost, strays: readonly ProcessFacts[]): Finding | undefined {
  if (strays.length === 0 || !isActive(record) || !containers.some(({ state }) => state === 'ready')) return undefined;
  const named = strays.slice(0, 3).map((one) => `process ${one.pid} (${programOf(one)})`);
  const pids = strays.map(({ pid }) => pid).join(' ');
  return {
    reason: 'StrayProcess',
    message: `${named.join(', ')} has outlived its container, and may keep a port that the pod needs to restart; run \`kill ${pids}\` to end it`,
  };
}

/** What is wrong with a pod that is kept. None of it is ever acted on. */
export function findingsOf(
  record: Pod,
  serverTimeMs: number,
  onHost: PodOnHost,
  strays: readonly ProcessFacts[],
): Finding[] {
  const found = [
    brokenNetwork(record, onHost),
    stuckStopping(record, serverTimeMs),
    strayProcess(record, onHost, strays),
  ];
  return found.filter((cause) => cause !== undefined);
}
