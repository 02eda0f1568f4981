// What an approval of a listed leak covers, and when it would change nothing. The agent checks all of it again.
import type { NodeCommand } from '../model/fleet.ts';
import { isBeingDeleted } from '../model/kinds/records.ts';
import type { Owner } from '../model/owner.ts';
import { APPROVABLE_KINDS } from '../model/resource.ts';
import type { Leak } from '../report/objects.ts';

export const approvalOf = ({ spec: { owner }, status }: Leak): NodeCommand => ({
  action: 'approve',
  owner,
  shown: { verdict: status.reason, releases: status.releases, firstSeen: status.firstSeen },
});

/** The cause of its phase, such as the name of its hold. */
export const becauseOf = ({ status }: Leak): string | undefined => status.conditions[0]?.reason;

/** Undefined if an approval can remove it, once no operator holds it or pauses its node. */
export function whyNotApprovable(leak: Leak): string | undefined {
  const { phase, message, resources } = leak.status;
  if (phase === 'Collected') return 'it has been collected already';
  if (becauseOf(leak) === 'AgentHold') return `an approval does not end the hold AgentHold: ${message}`;
  if (resources.some(isBeingDeleted)) return `it is being deleted already: ${message}`;
  if (resources.some(({ kind }) => APPROVABLE_KINDS.includes(kind))) return undefined;
  if (phase === 'Reported') return `it is a finding, which an approval does not change: ${message}`;
  return becauseOf(leak) === 'NotCollected' ? `an approval does not change --collect: ${message}` : undefined;
}

/** For a leak whose approval counts, but waits for someone else. */
export const stillKept = (leak: Leak): string | undefined =>
  ['InUse', 'StillRunning'].includes(becauseOf(leak) ?? '') ? `it stays for now: ${leak.status.message}` : undefined;

/** Safety rule 8. */
export function refusePrefix(text: string, owners: readonly Owner[]): void {
  const ids = [...new Set(owners.map(({ id }) => id))];
  const meant = ids.filter((id) => text !== '' && id.startsWith(text.toLowerCase()));
  if (ids.includes(text) || meant.length === 0) return;
  // An allocation's helpers and claims have IDs that begin with its own.
  const whole = meant.filter((id) => !meant.some((other) => id.startsWith(`${other}/`)));
  throw new Error(`"${text}" is not the full ID of an owner. Did you mean ${whole.slice(0, 5).join(' or ')}?`);
}
