import type { ZoneSource } from '../model/kinds/network.ts';
import type { OwnerOnHost } from '../model/owner.ts';
import type { Cause, Finding, FindingReason, KeepReason, LeakReason } from '../model/reason.ts';
import type { JudgedOwner } from '../model/source.ts';
import { causeOf, type Keep, type SourceHold, type Unknown, type Unwanted } from '../model/verdict.ts';

/** What the server's answer alone makes of an owner. */
export type ServerVerdict = Cause<KeepReason> | Cause<LeakReason>;

export const isKept = (server: ServerVerdict): server is Cause<KeepReason> =>
  server.reason === 'Wanted' || server.reason === 'Stopping';

export const keep = (cause: Cause<Keep['reason']>, findings: Finding[] = []): Keep => ({
  is: 'keep',
  ...cause,
  findings,
});

export const keepWithFinding = (reason: FindingReason, message: string): Keep =>
  keep({ reason, message }, [{ reason, message }]);

/** Safety rule 8. */
export const ownOwner = ({ message }: ServerVerdict): Keep =>
  keepWithFinding('OwnOwner', `${message}, but allocgc itself runs in it`);

export const unknown = (error: unknown): Unknown => ({ is: 'unknown', ...causeOf(error, 'UnexpectedReply') });

export const INDEX_REWOUND: SourceHold = {
  reason: 'IndexRewound',
  message: 'it still runs, and the servers have lost state, as they do after a restore from a backup',
};

export const nodeNotReady = (state: string | undefined): SourceHold => ({
  reason: 'NodeNotReady',
  message: `it still runs, and this node is ${state ?? 'unknown to the server'}`,
});

/** The verdict on resources that name no owner. The grace supplies the rest of the proof. */
const UNUSED: Unwanted = {
  is: 'unwanted',
  reason: 'Unused',
  message: 'it names no owner, and nothing on this host uses it',
  noun: 'unused resource',
  evidence: ['complete listings of this host show no user'],
  final: false,
  spare: [],
  holds: [],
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

/** Safety rule 8: an operator's own source would look the same, so it is only reported. */
const leftoverSource = ({ zone, source }: ZoneSource): Keep =>
  keepWithFinding(
    'LeftoverSource',
    `firewalld's zone ${zone} has the source ${source}, which no workload holds; if you did not add it yourself, run \`firewall-cmd --zone=${zone} --remove-source=${source}\``,
  );

export function judgeUnused(onHost: UnusedResources): JudgedOwner {
  const source = onHost.resources.find((one) => one.kind === 'firewalld');
  return { ...onHost, verdict: source ? leftoverSource(source) : UNUSED };
}
