import { isRunning } from '../../model/owner.ts';
import type { LeakReason } from '../../model/reason.ts';
import { isData } from '../../model/resource.ts';
import type { Keep, SourceHold, Unwanted } from '../../model/verdict.ts';
import {
  INDEX_REWOUND,
  isKept,
  keep,
  keepWithFinding,
  nodeNotReady,
  ownOwner,
  type ServerVerdict,
} from '../verdicts.ts';
import type { KubernetesNode, Pod } from './api.ts';
import type { PodOnHost } from './attribute.ts';
import { type FindingFacts, findingsOf } from './findings.ts';
import { type Kubelet, KUBELETS_TURN_MS, momentOf, msSince } from './kubelet.ts';
import { type Memo, terminationMs } from './memo.ts';
import { stopPlanOf } from './stop.ts';

export interface Facts extends FindingFacts {
  readonly record: Pod | undefined;
  /** Already updated with the record. */
  readonly memo: Memo;
  readonly kubelet: Kubelet;
  /** Undefined: there is no such Node. */
  readonly node: KubernetesNode | undefined;
}

const DATA_REWOUND: SourceHold = {
  reason: INDEX_REWOUND.reason,
  message: 'its emptyDir or inline volume has data, and the API server has lost state (as after a restore)',
  keeps: isData,
};

export const STATIC = keep({ reason: 'Wanted', message: 'it is a static pod' });

function stateOf(node: KubernetesNode | undefined): string | undefined {
  const isReady = node?.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  return node && (isReady ? 'ready' : 'not ready');
}

export function serverVerdict(record: Pod | undefined, memo: Memo, node: KubernetesNode | undefined): ServerVerdict {
  const deleted = { reason: 'NodeDeleted', message: 'its node was deleted from the cluster' } as const;
  if (!record)
    return memo.placed && !node ? deleted : { reason: 'Forgotten', message: 'the API server has no such pod' };
  if (!record.metadata.deletionTimestamp) {
    return { reason: 'Wanted', message: `the API server reports this pod as ${record.status?.phase ?? 'new'}` };
  }
  if (!node) return deleted;
  if (stateOf(node) !== 'ready') return { reason: 'Lost', message: 'it was deleted while its node is not ready' };
  return { reason: 'Stopping', message: 'it was deleted, and has not ended yet' };
}

/** Every deleted pod leaves its stopped containers for a minute or so. They hold nothing. */
const hasOnlyStopped = ({ resources, containers }: PodOnHost): boolean =>
  containers.length > 0 &&
  resources.length === containers.length &&
  containers.every(({ state }) => state === 'exited' || state === 'stopped');

/** Notes when a live kubelet's turn to remove them began. */
export const withEndTime = (memo: Memo, record: Pod | undefined, onHost: PodOnHost, kubelet: Kubelet): Memo => ({
  ...memo,
  ended: !record && kubelet.process && hasOnlyStopped(onHost) ? (memo.ended ?? momentOf(kubelet)) : undefined,
});

/** Safety rule 12. But a kubelet that cannot list its sandboxes, because they are too many, never removes them. */
const awaitsKubeletsGc = ({ onHost, kubelet, memo: { ended } }: Facts): boolean =>
  kubelet.process !== undefined && hasOnlyStopped(onHost) && (!ended || msSince(ended, kubelet) < KUBELETS_TURN_MS);

/** Safety rule 2. */
function proofOf({ memo, onHost, kubelet }: Facts): string | undefined {
  if (memo.placed) return 'the API server placed it on this node';
  return onHost.isHere ? `its directory, or a mount of it, is under ${kubelet.root}` : undefined;
}

const evidenceOf = ({ record, node, kubelet }: Facts): string[] => [
  record
    ? `its record is marked for deletion at ${record.metadata.deletionTimestamp ?? ''}`
    : 'the API server has no pod with its UID',
  `this node is ${stateOf(node) ?? 'unknown to the API server'}`,
  `the kubelet is ${kubelet.process ? 'running' : 'down'}`,
];

/** The table of verdicts. Pure; the first row that matches wins. */
export function verdictOf(facts: Facts): Keep | Unwanted {
  const { onHost, record, memo, kubelet, node } = facts;
  const cause = serverVerdict(record, memo, node);
  if (isKept(cause)) return keep(cause, record && findingsOf(record, facts));
  if (awaitsKubeletsGc(facts))
    return keep({ reason: 'Stopping', message: 'it has ended, and the kubelet will remove its containers' });
  if (onHost.own) return ownOwner(cause);
  const running = isRunning(onHost);
  const proof = proofOf(facts);
  if (running && proof === undefined) {
    return keepWithFinding('Unproven', `${cause.message}, but there is no proof that it belongs to this kubelet`);
  }

  const held = running ? reasonToHold(cause.reason, facts) : undefined;
  const partlyHeld = memo.rewound && !running ? [DATA_REWOUND] : [];
  const isKubeletsTurn = kubelet.process !== undefined && !memo.ended;
  return {
    is: 'unwanted',
    reason: cause.reason,
    message: isKubeletsTurn && !held ? `${cause.message}; the kubelet gets time to clean it up` : cause.message,
    noun: 'deleted pod',
    evidence: evidenceOf(facts),
    proof,
    final: false,
    spare: [],
    holds: held ? [held] : partlyHeld,
    basis: `node ${stateOf(node) ?? 'gone'}, kubelet ${kubelet.process ?? 'down'}, ${held?.reason ?? 'free'}`,
    extraGraceMs: terminationMs(memo, onHost.containers) + (isKubeletsTurn ? KUBELETS_TURN_MS : 0),
    stop: stopPlanOf(memo, onHost.containers),
  };
}

/** A running kubelet with a ready node knows all that the API server does. */
function reasonToHold(verdict: LeakReason, { memo, node, kubelet }: Facts): SourceHold | undefined {
  if (memo.rewound) return INDEX_REWOUND;
  if (verdict === 'NodeDeleted') return undefined;
  if (stateOf(node) !== 'ready') return nodeNotReady(stateOf(node));
  return kubelet.process
    ? undefined
    : { reason: 'ClientDown', message: 'it still runs, and the kubelet is down and may reattach to it when it starts' };
}
