import { createHash } from 'node:crypto';
import type { Leak } from '../../report/objects.ts';
import type { Change } from './mirror.ts';
import type { LeakEvent, ObjectApi, Stored } from './api.ts';

const hasCondition = ({ status }: Stored<Leak>, type: string): boolean =>
  status?.conditions?.some((one) => one.type === type && one.status === 'True') ?? false;

function* eventsOf({
  before,
  after,
  replaced,
}: Change<Leak>): Generator<Pick<LeakEvent, 'reason' | 'type' | 'message'>> {
  const { phase, reason = '', message = '', brief } = after.status ?? {};
  const began = (type: string): boolean => hasCondition(after, type) && !hasCondition(before, type);
  if (replaced?.spec.approved && !after.status?.approved) {
    yield { reason: 'ApprovalLapsed', type: 'Warning', message: `the approval does not cover it now: ${message}` };
  }
  if (began('Confirmed')) yield { reason: 'Confirmed', type: 'Normal', message: `confirmed as a leak: ${reason}` };
  if (phase === 'Failed' && before.status?.phase !== 'Failed') yield { reason: 'Failed', type: 'Warning', message };
  if (began('Collected')) yield { reason: 'Collected', type: 'Normal', message: `removed ${brief?.resources ?? ''}` };
}

/** The same change gets the same name, so an edit that the agent undoes adds no event. */
export async function recordEvents(api: ObjectApi, change: Change<Leak>, time: Date): Promise<void> {
  const { metadata, status } = change.after;
  for (const event of eventsOf(change)) {
    const occasion = [metadata.uid, event.reason, status?.conditions?.[0]?.lastTransitionTime].join();
    const name = `${metadata.name}.${createHash('sha256').update(occasion).digest('hex').slice(0, 12)}`;
    await api.recordEvent({ ...event, leak: change.after, name, time });
  }
}
