import { describeProcess } from '../../host/processes.ts';
import type { CniCache } from '../../model/kinds/network.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import type { Finding } from '../../model/reason.ts';
import { hostPortsOf } from '../../model/resource.ts';
import type { Pod } from './api.ts';
import type { PodOnHost } from './attribute.ts';
import { isActive, isRunningPod, portsOf } from './record.ts';

export interface FindingFacts {
  readonly onHost: PodOnHost;
  readonly strays: readonly ProcessFacts[];
}

/** Only the CNI result of its ready sandbox shows what its network should be, so any other shape gives no finding. */
function networkFault(record: Pod, { containers, namespaces, resources }: PodOnHost): string | undefined {
  if (!isRunningPod(record) || record.spec.hostNetwork) return undefined;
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
  const isMapped = results.some(({ hasPortmap, backend }) => hasPortmap && backend !== 'unknown');
  const rules = resources.filter(({ kind }) => kind === 'iptables' || kind === 'nftables');
  if (running.length === 0 || !isMapped || rules.some((one) => 'unreadable' in one)) return undefined;
  const forwarded = rules.flatMap(hostPortsOf);
  // portmap writes no rule for a host address of another family than the pod's.
  const lost = portsOf(record.spec.containers)
    .filter(({ address }) => given.some((own) => !address || own.includes(':') === address.includes(':')))
    .find(({ port, protocol }) => !forwarded.some((one) => one.port === port && one.protocol === protocol));
  return lost && `no rule forwards its host port ${lost.port}`;
}

/** A sandbox that is being made has a process before it is listed, so only a pod with a ready one is checked. */
function strayFault(record: Pod, { containers }: PodOnHost, strays: readonly ProcessFacts[]): string | undefined {
  if (strays.length === 0 || !isActive(record) || !containers.some(({ state }) => state === 'ready')) return undefined;
  const named = strays.slice(0, 3).map(describeProcess).join(', ');
  const pids = strays.map(({ pid }) => pid).join(' ');
  return `${named} has outlived its container, and may keep a port that the pod needs to restart; run \`kill ${pids}\` to end it`;
}

/** What is wrong with a pod that is kept. None of it is ever acted on. */
export function findingsOf(record: Pod, { onHost, strays }: FindingFacts): Finding[] {
  const { namespace, name } = record.metadata;
  const findings: Finding[] = [];
  const fault = networkFault(record, onHost);
  if (fault) {
    const command = `kubectl delete pod --namespace ${namespace} ${name}`;
    findings.push({ reason: 'BrokenNetwork', message: `${fault}; \`${command}\` lets its controller replace it` });
  }
  const stray = strayFault(record, onHost, strays);
  if (stray) findings.push({ reason: 'StrayProcess', message: stray });
  return findings;
}
