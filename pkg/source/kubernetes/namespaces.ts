// Network namespaces that a runtime made for a sandbox, and that no CNI result and no process ties to one.
import pLimit from 'p-limit';
import type { FindNamespaces } from '../../collector/cri/sandbox.ts';
import type { Binds } from '../../host/binds.ts';
import type { Openers } from '../../host/openers.ts';
import { describeProcess } from '../../host/processes.ts';
import type { Namespace } from '../../model/kinds/network.ts';
import type { PodContainer } from '../../model/kinds/runtime.ts';
import { isUuid } from '../../model/owner.ts';
import type { JudgedOwner } from '../../model/source.ts';
import { LOOKUPS_AT_ONCE } from '../replies.ts';
import { keep, keepWithFinding } from '../verdicts.ts';
import { type Kubelet, msSince, startDeadlineMs } from './kubelet.ts';
import { recallMemo } from './memo.ts';

export const isRuntimesName = ({ name = '', ofCrio }: Namespace): boolean =>
  ofCrio ? isUuid(name) : name.startsWith('cni-') && isUuid(name.slice('cni-'.length));

/** The namespaces of all listed sandboxes. Undefined when the runtime does not name that of a ready one. */
export async function namespacesInUse(
  containers: readonly PodContainer[],
  { criEndpoint }: Kubelet,
  find: FindNamespaces,
): Promise<ReadonlySet<string> | undefined> {
  const sandboxes = containers.filter(({ step }) => step === 'sandbox');
  const names = await pLimit(LOOKUPS_AT_ONCE).map(
    sandboxes,
    async ({ id, state }) => (await find(criEndpoint, id)) ?? (state === 'ready' ? undefined : []),
  );
  return names.includes(undefined) ? undefined : new Set(names.flatMap((some) => some ?? []));
}

export interface NamespaceFacts {
  readonly inUse: ReadonlySet<string> | undefined;
  readonly kubelet: Kubelet;
  readonly binds: Binds;
  readonly openers: Openers;
}

/** Being empty proves nothing, because a sandbox need not have a process. */
export function judgeEmptyNamespace(judged: JudgedOwner, namespace: Namespace, facts: NamespaceFacts): JudgedOwner {
  const { inUse, kubelet, binds, openers } = facts;
  const { id, inode, name = '' } = namespace;
  const { verdict } = judged;
  if (verdict.is !== 'unwanted') return judged;
  const left = (message: string): JudgedOwner => ({ ...judged, verdict: keep({ reason: 'Wanted', message }) });
  if (inUse?.has(name)) return left('a sandbox has this network namespace');
  if (!inUse) {
    const message =
      'no process is in this network namespace, but the runtime does not say which namespaces its sandboxes have';
    return { ...judged, verdict: keepWithFinding('Unproven', message) };
  }
  const holders = inode
    ? [...openers.of((target) => target === inode || target.endsWith(`/${name}`)), ...binds.usersOf(id)]
    : [];
  const occupants = [...new Set(holders)].map((one) => `${describeProcess(one)} holds this network namespace`);
  // Safety rule 12: a sandbox that is being made need not be the kubelet's, so each gets the time of one start.
  const { since } = recallMemo(judged.memo);
  const isOld = since !== undefined && msSince(since, kubelet) > startDeadlineMs(kubelet);
  return { ...judged, occupants, verdict: { ...verdict, leastGraceMs: isOld ? undefined : startDeadlineMs(kubelet) } };
}
