import type { FindNamespaces } from '../../collector/cri/sandbox.ts';
import { ok } from '../../model/check.ts';
import { isUuid } from '../../model/owner.ts';
import type { Claim, JudgeContext, JudgedOwner, Source, Verdicts } from '../../model/source.ts';
import { ANYTHING } from '../../model/use.ts';
import { Blind } from '../../model/verdict.ts';
import { requireOneCluster } from '../one-cluster.ts';
import { unknown } from '../verdicts.ts';
import { type Get, KubernetesApi, type KubernetesNode, type Pod } from './api.ts';
import {
  attribute,
  type AttributeOptions,
  type KubernetesOwner,
  type KubernetesReaders,
  type PodOnHost,
  withVanishedSandboxes,
} from './attribute.ts';
import { keptDirectory } from './directories.ts';
import type { Kubelet } from './kubelet.ts';
import { readableMemos, recallMemo } from './memo.ts';
import { judgeEmptyNamespace, namespacesInUse } from './namespaces.ts';
import { podProcesses } from './occupants.ts';
import type { FindPlugin } from './plugins.ts';
import { judgePods } from './pods.ts';
import { isActive, KUBERNETES, localUid, nameOf, portsOf } from './record.ts';
import { requireKubeletsRuntime } from './runtime.ts';
import { judgeShim } from './shims.ts';
import { awaitsVolume } from './staging.ts';
import { judgeUnusedNetwork, waitingPods } from './starting.ts';
import { withVolumes } from './volumes.ts';

export interface KubernetesOptions extends AttributeOptions {
  readonly nodeName: string;
  readonly get: Get;
  readonly findPlugin: FindPlugin;
  readonly findNamespaces: FindNamespaces;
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
  context: JudgeContext,
  readers: KubernetesReaders,
  { nodeName, get, findPlugin, findNamespaces }: KubernetesOptions,
): Promise<Verdicts> {
  const { host, signal, memos, mayUseCache: isCached = false } = context;
  const [[kubelet], [binds], [openers]] = [host.of(readers.kubelet), host.of(readers.binds), host.of(readers.openers)];
  if (!kubelet || !binds || !openers) throw new Blind('HostUnreadable', 'cannot read the state of the kubelet');
  const api = new KubernetesApi(get, signal);
  const [clusterId, node, pods] = await Promise.all([
    api.clusterId(),
    api.node(nodeName),
    api.podsOn(nodeName, isCached),
  ]);
  await requireOneCluster(context, { id: clusterId, hasNode: describes(node, kubelet) }, async () => {
    const [id, again] = await Promise.all([api.clusterId(), api.node(nodeName)]);
    return { id, hasNode: describes(again, kubelet) };
  });
  const listed = new Set(pods.items.flatMap((pod) => [pod.metadata.uid, localUid(pod)]));
  const owners = withVanishedSandboxes(attributed, (uid) => listed.has(uid) || !isUuid(uid));
  const local = owners.filter((onHost) => onHost.is === 'pod');

  const containers = host.of(readers.containers);
  const processes = podProcesses(host.of(readers.processes), containers, { binds, openers }, kubelet.root);
  const facts = { mounts: host.of(readers.mounts), binds, openers, processes, kubelet, node, findPlugin };
  const judgedPods = await judgePods(local, { api, pods, isCached, nodeName, memos }, facts);
  const knowsNode = local.some(({ owner }) => isUuid(owner.id) && listed.has(owner.id)) || describes(node, kubelet);
  // The pods of another node, or of another cluster, prove nothing about the runtime here.
  requireKubeletsRuntime(kubelet.criEndpoint, containers, knowsNode ? pods.items : [], host.of(readers.processes));

  const onHostOf = new Map(local.map((onHost) => [onHost.owner.id, onHost]));
  const unseen = judgedPods
    .filter(({ verdict }) => verdict.is === 'unknown')
    .map(({ owner }) => ({ by: owner.id, ports: [], uses: [ANYTHING] }));
  const stagings = host.of(readers.volumes).filter(({ step }) => step === 'unstage');
  const awaited = pods.items.some((pod) => awaitsVolume(pod, onHostOf.get(pod.metadata.uid)));
  const volumes = await withVolumes(judgedPods, awaited ? [] : stagings, facts);
  const directories = volumes.judged.flatMap((judged) => keptDirectory(onHostOf.get(judged.owner.id), judged, kubelet));

  const waiting = waitingPods(pods.items, containers, kubelet);
  let inUse: ReturnType<typeof namespacesInUse> | undefined;
  const judgeOwnerless = async (onHost: Exclude<KubernetesOwner, PodOnHost>): Promise<JudgedOwner> => {
    try {
      if (onHost.is === 'shim') return judgeShim(onHost, kubelet);
      const judged = judgeUnusedNetwork(onHost, recallMemo(memos.get(onHost.owner.id)), waiting, kubelet);
      if (!onHost.empty || judged.verdict.is !== 'unwanted') return judged;
      inUse ??= namespacesInUse(containers, kubelet, findNamespaces);
      return judgeEmptyNamespace(judged, onHost.empty, { ...facts, inUse: await inUse });
    } catch (error) {
      return { ...onHost, verdict: unknown(error) };
    }
  };
  const ownerless = await Promise.all(owners.filter((onHost) => onHost.is !== 'pod').map(judgeOwnerless));
  return {
    judged: [...volumes.judged, ...directories, ...ownerless],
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
