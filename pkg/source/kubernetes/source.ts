import pLimit from 'p-limit';
import { ok } from '../../model/check.ts';
import { isUuid } from '../../model/owner.ts';
import type { Claim, JudgeContext, JudgedOwner, Source, Verdicts } from '../../model/source.ts';
import { ANYTHING } from '../../model/use.ts';
import { Blind } from '../../model/verdict.ts';
import { LOOKUPS_AT_ONCE } from '../replies.ts';
import { isKept, unknown } from '../verdicts.ts';
import { type Get, KubernetesApi, type KubernetesNode, type Pod } from './api.ts';
import {
  attribute,
  type AttributeOptions,
  KUBERNETES,
  type KubernetesOwner,
  type KubernetesReaders,
  type PodOnHost,
  type UnusedNetwork,
  withVanishedSandboxes,
} from './attribute.ts';
import type { Kubelet } from './kubelet.ts';
import { readableMemos, recallMemo, summarise } from './memo.ts';
import { DEAD, podProcesses } from './occupants.ts';
import type { FindPlugin } from './plugins.ts';
import { isActive, localUid, nameOf, portsOf, traitsOf } from './record.ts';
import { requireKubeletsRuntime } from './runtime.ts';
import { awaitsVolume } from './staging.ts';
import { judgeUnusedNetwork, waitingPods } from './starting.ts';
import { readyToStop } from './stop.ts';
import { serverVerdict, STATIC, verdictOf } from './verdict.ts';
import { type JudgedPod, withUnmountTime, withVolumes } from './volumes.ts';

export interface KubernetesOptions extends AttributeOptions {
  readonly nodeName: string;
  readonly get: Get;
  readonly findPlugin: FindPlugin;
}

export function kubernetesSource(readers: KubernetesReaders, options: KubernetesOptions): Source<KubernetesOwner> {
  return {
    name: KUBERNETES,
    isId: isUuid,
    needs: Object.values(readers),
    attribute: (host, memos) => attribute(host, readers, readableMemos(memos), options),
    // A steady pass only lists. The lookup before a removal needs a separate permission.
    async examine(_, signal) {
      await new KubernetesApi(options.get, signal).pod('default', 'allocgc-probe', '');
      return [ok('kubernetes account', 'it can list and look up pods')];
    },
    judge: (owners, context) => judge(owners, context, readers, options),
  };
}

async function judge(
  attributed: readonly KubernetesOwner[],
  { host, signal, memos, mayUseCache: isCached }: JudgeContext,
  readers: KubernetesReaders,
  { nodeName, get, findPlugin }: KubernetesOptions,
): Promise<Verdicts> {
  const [[kubelet], [binds]] = [host.of(readers.kubelet), host.of(readers.binds)];
  if (!kubelet || !binds) throw new Blind('HostUnreadable', 'cannot read the state of the kubelet');
  const api = new KubernetesApi(get, signal);
  const [clusterId, node, pods] = await Promise.all([
    api.clusterId(),
    api.node(nodeName),
    api.podsOn(nodeName, isCached),
  ]);
  const listed = new Map(pods.items.map((pod) => [pod.metadata.uid, pod]));
  const owners = withVanishedSandboxes(attributed, (uid) => listed.has(uid) || !isUuid(uid));
  const limit = pLimit(LOOKUPS_AT_ONCE);
  let misplaced: Pod | undefined;

  const containers = host.of(readers.containers);
  const processes = podProcesses(host.of(readers.processes), containers, binds, kubelet.root);

  const judgeWith = (seen: PodOnHost, record: Pod | undefined): JudgedPod => {
    if (record && record.spec.nodeName !== nodeName) misplaced = record;
    const before = recallMemo(memos.get(seen.owner.id));
    const placed = record ? summarise(record) : before.placed;
    const isBehind = !isCached && pods.version < (placed?.resourceVersion ?? 0);
    const rewound = !record && (before.rewound === true || isBehind);
    const { name, namespace } = placed ?? seen.owner;
    const named = !placed && name && namespace ? { name, namespace } : undefined;
    const noted = { ...before, placed, named, sandboxes: seen.sandboxes, rewound: rewound || undefined };
    const memo = withUnmountTime(noted, seen, kubelet);
    const onHost = isKept(serverVerdict(record, memo, node))
      ? seen
      : { ...seen, occupants: processes.occupantsOf(seen), unlessRunning: DEAD };
    const strays = processes.straysOf(onHost);
    const verdict = verdictOf({ onHost, record, memo, kubelet, node, strays, serverTimeMs: pods.serverTimeMs });
    return {
      ...onHost,
      owner: { ...onHost.owner, name, namespace },
      resources: readyToStop(onHost, verdict),
      onHost,
      verdict,
      memo,
      traits: record && traitsOf(record),
    };
  };

  const judgeOwner = async (onHost: PodOnHost): Promise<JudgedPod> => {
    if (onHost.isStatic) return { ...onHost, onHost, verdict: STATIC };
    try {
      const first = judgeWith(onHost, listed.get(onHost.owner.id));
      const { id, name, namespace } = first.owner;
      // Safety rule 1. Resources that give only a UID cannot be looked up, so the whole, consistent list decides.
      const isKeptByList = first.verdict.reason === 'Wanted' || first.verdict.reason === 'Stopping';
      if (isKeptByList || isCached === true || !name || !namespace) return first;
      return judgeWith(onHost, await limit(() => api.pod(namespace, name, id)));
    } catch (error) {
      return { ...onHost, onHost, verdict: unknown(error) };
    }
  };

  const local = owners.filter((onHost) => onHost.is === 'pod');
  const judgedPods = await Promise.all(local.map(judgeOwner));
  if (misplaced) {
    const pod = `pod ${nameOf(misplaced)} runs here and belongs to node ${misplaced.spec.nodeName ?? 'none'}`;
    throw new Blind('WrongNode', `${pod}, not ${nodeName}. Check --node-name.`);
  }
  const knowsNode = local.some(({ owner }) => listed.has(owner.id)) || describes(node, kubelet);
  // The pods of another node, or of another cluster, prove nothing about the runtime here.
  requireKubeletsRuntime(kubelet.criEndpoint, containers, knowsNode ? pods.items : [], host.of(readers.processes));

  const onHostOf = new Map(local.map((onHost) => [onHost.owner.id, onHost]));
  const unseen = judgedPods
    .filter(({ verdict }) => verdict.is === 'unknown')
    .map(({ owner }) => ({ by: owner.id, ports: [], uses: [ANYTHING] }));
  const stagings = host.of(readers.volumes).filter(({ step }) => step === 'unstage');
  const awaited = pods.items.some((pod) => awaitsVolume(pod, onHostOf.get(pod.metadata.uid)));
  const facts = { mounts: host.of(readers.mounts), binds, processes, kubelet, node, findPlugin };
  const volumes = await withVolumes(judgedPods, awaited ? [] : stagings, facts);
  const waiting = waitingPods(pods.items, containers, kubelet);
  const judgeOne = (unused: UnusedNetwork): JudgedOwner => {
    try {
      return judgeUnusedNetwork(unused, recallMemo(memos.get(unused.owner.id)), waiting, kubelet);
    } catch (error) {
      return { ...unused, verdict: unknown(error) };
    }
  };
  return {
    judged: [...volumes.judged, ...owners.filter((onHost) => onHost.is === 'unused').map(judgeOne)],
    claims: [...pods.items.filter(isActive).map(claimOf), ...unseen, ...volumes.claims],
    isCached,
    cluster: { id: `cluster ${clusterId} as node ${nodeName}`, knowsNode, hint: '--node-name and the kubeconfig' },
  };
}

/** Whether this Node is this host, and not another of the same name. */
const describes = (node: KubernetesNode | undefined, { bootId, addresses }: Kubelet): boolean =>
  node?.status.nodeInfo?.bootID === bootId &&
  (node.status.addresses ?? []).some(({ address }) => addresses.includes(address));

const claimOf = (pod: Pod): Claim => ({
  by: pod.metadata.uid,
  workload: nameOf(pod),
  owner: { source: KUBERNETES, id: localUid(pod), name: pod.metadata.name, namespace: pod.metadata.namespace },
  ports: portsOf(pod.spec.containers),
  uses: [],
});
