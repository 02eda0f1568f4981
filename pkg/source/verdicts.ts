import type { OwnerOnHost } from '../model/owner.ts';
import type { JudgedOwner } from '../model/source.ts';
import { type Cause, causeOf, type Keep, type Unknown, type Unwanted } from '../model/verdict.ts';

export const keep = ({ reason, message }: Cause): Keep => ({ is: 'keep', reason, message, findings: [] });

export const keepWithFinding = (reason: string, message: string): Keep => ({
  is: 'keep',
  reason,
  message,
  findings: [{ reason, message }],
});

/** Safety rule 8. */
export const ownOwner = ({ message }: Cause): Keep =>
  keepWithFinding('OwnOwner', `${message}, but allocgc itself runs in it`);

export const unknown = (error: unknown): Unknown => ({ is: 'unknown', ...causeOf(error, 'UnexpectedReply') });

export const INDEX_REWOUND: Cause = {
  reason: 'IndexRewound',
  message: 'it still runs, and the servers have lost state that they once had',
};

export const nodeNotReady = (state: string | undefined): Cause => ({
  reason: 'NodeNotReady',
  message: `it still runs, and this node is ${state ?? 'unknown to the server'}`,
});

/** The verdict on remains that name no owner. The grace supplies the rest of the proof. */
const UNUSED: Unwanted = {
  is: 'unwanted',
  reason: 'Unused',
  message: 'it names no owner, and nothing on this host uses it',
  noun: 'unused remainder',
  evidence: ['complete listings of this host show no user'],
  final: false,
  spare: [],
  basis: 'unused',
};

export interface UnusedResources extends OwnerOnHost {
  readonly is: 'unused';
}

export const unusedResources = (source: string, id: string, resources: OwnerOnHost['resources']): UnusedResources => ({
  is: 'unused',
  owner: { source, id },
  resources,
  occupants: [],
});

export const judgeUnused = (onHost: UnusedResources): JudgedOwner => ({ ...onHost, verdict: UNUSED });
