import pLimit from 'p-limit';
import { hostAddress } from '../../host/address.ts';
import { ok } from '../../model/check.ts';
import { isUuid, type Traits } from '../../model/owner.ts';
import { UNSEEN } from '../../model/resource.ts';
import type { Claim, Inquiry, Judgement, Source } from '../../model/source.ts';
import { Blind } from '../../model/verdict.ts';
import { type Get, LOOKUPS_AT_ONCE } from '../replies.ts';
import { judgeUnused, unknown } from '../verdicts.ts';
import { KubernetesApi, type KubernetesNode, type Pod } from './api.ts';
import {
  attribute,
  type AttributeOptions,
  KUBERNETES,
  type KubernetesHolding,
  type KubernetesReaders,
  type PodHolding,
} from './attribute.ts';
import type { Kubelet } from './kubelet.ts';
import { readableMemos, recallMemo, summarise } from './memo.ts';
import { STATIC, verdictOf } from './verdict.ts';
import { awaitsVolume, type FindPlugin, type Ruling, withVolumes } from './volumes.ts';

export interface KubernetesOptions extends AttributeOptions {
  readonly nodeName: string;
  readonly get: Get;
  readonly findPlugin: FindPlugin;
}

export function kubernetesSource(readers: KubernetesReaders, options: KubernetesOptions): Source<KubernetesHolding> {
  return {
    name: KUBERNETES,
    isId: isUuid,
    needs: Object.values(readers),
    attribute: (host, memos) => attribute(host, readers, readableMemos(memos), options),
    // A steady pass only lists. The lookup that condemns takes a right of its own.
    async examine(_, signal) {
      await new KubernetesApi(options.get, signal).pod('default', 'allocgc-probe', '');
      return [ok('kubernetes account', 'it can list and look up pods')];
    },
    judge: (holdings, inquiry) => judge(holdings, inquiry, readers, options),
  };
}

async function judge(
  holdings: readonly KubernetesHolding[],
  { host, signal, memos }: Inquiry,
  readers: KubernetesReaders,
  { nodeName, get, findPlugin }: KubernetesOptions,
): Promise<Judgement> {
  const [kubelet] = host.of(readers.kubelet);
  if (!kubelet) throw new Blind('HostUnreadable', 'the kubelet cannot be seen');
  const api = new KubernetesApi(get, signal);
  const [clusterId, node, pods] = await Promise.all([api.clusterId(), api.node(nodeName), api.podsOn(nodeName)]);
  const listed = new Map(pods.items.map((pod) => [pod.metadata.uid, pod]));
  const limit = pLimit(LOOKUPS_AT_ONCE);
  let misplaced: Pod | undefined;

  const rule = (holding: PodHolding, record: Pod | undefined): Ruling => {
    if (record && record.spec.nodeName !== nodeName) misplaced = record;
    const before = recallMemo(memos.get(holding.owner.id));
    const placed = record ? summarise(record) : before.placed;
    const rewound = !record && (before.rewound === true || pods.version < (placed?.resourceVersion ?? 0));
    const memo = { ...before, placed, sandboxes: holding.sandboxes, rewound: rewound || undefined };
    const { name, namespace } = placed ?? holding.owner;
    const verdict = verdictOf({ holding, record, memo, kubelet, node, serverTimeMs: pods.serverTimeMs });
    return {
      ...holding,
      owner: { ...holding.owner, name, namespace },
      holding,
      verdict,
      memo,
      traits: record && traitsOf(record),
    };
  };

  const hear = async (holding: PodHolding): Promise<Ruling> => {
    if (holding.isStatic) return { ...holding, holding, verdict: STATIC };
    try {
      const first = rule(holding, listed.get(holding.owner.id));
      const { id, name, namespace } = first.owner;
      // Safety rule 1. Remains that give only a UID cannot be looked up; for them the whole, consistent list must do.
      if (first.verdict.reason === 'Wanted' || first.verdict.reason === 'Stopping' || !name || !namespace) return first;
      return rule(holding, await limit(() => api.pod(namespace, name, id)));
    } catch (error) {
      return { ...holding, holding, verdict: unknown(error) };
    }
  };

  const local = holdings.filter((holding) => holding.is === 'pod');
  const rulings = await Promise.all(local.map(hear));
  if (misplaced) throw wrongNode(misplaced, nodeName);

  const holdingOf = new Map(local.map((holding) => [holding.owner.id, holding]));
  const unseen = rulings
    .filter(({ verdict }) => verdict.is === 'unknown')
    .map(({ owner }) => ({ by: owner.id, ports: [], uses: [UNSEEN] }));
  const stagings = host.of(readers.volumes).filter(({ step }) => step === 'unstage');
  const awaited = pods.items.some((pod) => awaitsVolume(pod, holdingOf.get(pod.metadata.uid)));
  return {
    judged: [
      ...(await withVolumes(rulings, awaited ? [] : stagings, findPlugin)),
      ...holdings.filter((holding) => holding.is === 'unused').map(judgeUnused),
    ],
    claims: [...pods.items.filter(isActive).map(claimOf), ...unseen],
    cluster: {
      id: `cluster ${clusterId} as node ${nodeName}`,
      knowsNode: local.some(({ owner }) => listed.has(owner.id)) || describes(node, kubelet),
      hint: '--node-name and the kubeconfig',
    },
  };
}

/** A Deployment's pods belong to a ReplicaSet, whose name is the Deployment's and a hash. */
function traitsOf({ metadata: { name, labels, ownerReferences } }: Pod): Traits {
  const job = ownerReferences?.find(({ controller }) => controller)?.name ?? name;
  const suffix = `-${labels?.['pod-template-hash'] ?? ''}`;
  return { job: job.endsWith(suffix) ? job.slice(0, -suffix.length) : job, labels };
}

const wrongNode = ({ metadata, spec }: Pod, nodeName: string): Blind =>
  new Blind(
    'WrongNode',
    `pod ${metadata.namespace}/${metadata.name} runs here and belongs to node ${spec.nodeName ?? 'none'}, not ${nodeName}. Check --node-name.`,
  );

/** Whether this Node is this very host, and not another of the same name. */
const describes = (node: KubernetesNode | undefined, { bootId, addresses }: Kubelet): boolean =>
  node?.status.nodeInfo?.bootID === bootId &&
  (node.status.addresses ?? []).some(({ address }) => addresses.includes(address));

const isActive = ({ metadata, status }: Pod): boolean =>
  !metadata.deletionTimestamp && !['Succeeded', 'Failed'].includes(status?.phase ?? '');

function claimOf({ metadata, spec }: Pod): Claim {
  const ports = spec.containers
    .flatMap((container) => container.ports ?? [])
    .flatMap(({ hostPort, hostIP, protocol = 'TCP' }) =>
      hostPort ? [{ port: hostPort, protocol: protocol.toLowerCase(), address: hostAddress(hostIP) }] : [],
    );
  return { by: metadata.uid, ports, uses: [] };
}
