import { createHash } from 'node:crypto';
import type { Leak } from '../../report/objects.ts';
import { printable } from '../../model/text.ts';
import { isRefusal } from '../refused.ts';
import type { NewEvent, ObjectApi, Stored } from './api.ts';
import { writerOf } from './managers.ts';
import type { Change } from './mirror.ts';

/** `occasion` tells two events of one reason apart, while the leak stays in one phase. */
type Told = Pick<NewEvent, 'reason' | 'type' | 'message'> & { readonly occasion?: string };

/** An operator asked for these, so they are no warning. */
const ASKED_FOR = ['OperatorHold', 'Paused', 'FleetPaused'];

const conditionOf = ({ status }: Stored<Leak>, type: string): { reason: string } | undefined =>
  status?.conditions?.find((one) => one.type === type && one.status === 'True');

/** A finding stays in its phase when an operator holds it. */
const holdOn = (leak: Stored<Leak>): string | undefined =>
  conditionOf(leak, 'Held')?.reason ?? (leak.status?.hold ? 'OperatorHold' : undefined);

/** Empty for a command that was given on the node. */
function givenBy(leak: Stored<Leak>, field: 'approved' | 'hold'): string {
  const { by } = leak.spec[field] ? writerOf(leak, field) : {};
  return by ? ` by ${printable(by)}` : '';
}

function* holdEvents({ before, after, replaced }: Change<Leak>): Generator<Told> {
  const { message = '', hold, observedGeneration } = after.status ?? {};
  const held = holdOn(after);
  const occasion = [held, observedGeneration].join();
  if ((replaced ?? before).status?.hold && !hold)
    yield { reason: 'Released', type: 'Normal', message: `the operator's hold has ended`, occasion };
  if (held && held !== holdOn(before)) {
    const who = held === 'OperatorHold' ? givenBy(after, 'hold') : '';
    const type = ASKED_FOR.includes(held) ? 'Normal' : 'Warning';
    yield { reason: 'Held', type, message: `${held}${who}: ${message}`, occasion };
  }
}

function* approvalEvents({ before, after, replaced }: Change<Leak>): Generator<Told> {
  const { phase, message = '', approved } = after.status ?? {};
  if (replaced?.spec.approved && !approved)
    yield { reason: 'ApprovalLapsed', type: 'Warning', message: `the approval does not cover it now: ${message}` };
  // A quick teardown ends before any status has shown its approval.
  const wasQuick = after.spec.approved === true && phase === 'Collected' && before.status?.phase !== phase;
  if ((approved === true || wasQuick) && !before.status?.approved) {
    const who = givenBy(after, 'approved');
    yield { reason: 'Approved', type: 'Normal', message: `its removal was approved${who}` };
  }
}

function* phaseEvents({ before, after }: Change<Leak>): Generator<Told> {
  const { phase, reason = '', message = '', brief } = after.status ?? {};
  const began = (type: string): boolean => Boolean(conditionOf(after, type)) && !conditionOf(before, type);
  if (began('Confirmed')) yield { reason: 'Confirmed', type: 'Normal', message: `confirmed as a leak: ${reason}` };
  if (phase === 'Failed' && before.status?.phase !== 'Failed') yield { reason: 'Failed', type: 'Warning', message };
  if (began('Collected')) yield { reason: 'Collected', type: 'Normal', message: `removed ${brief?.resources ?? ''}` };
}

/** The same occasion gets the same name, so it is told only once. */
export async function recordOnce(api: ObjectApi, event: Omit<NewEvent, 'name'>, occasion: unknown[]): Promise<void> {
  const { name, uid } = event.about;
  const hash = createHash('sha256')
    .update([uid, event.reason, ...occasion].join())
    .digest('hex');
  const start = name.slice(0, 200).replace(/[.-]+$/, '');
  try {
    await api.recordEvent({ ...event, name: `${start}.${hash.slice(0, 12)}` });
  } catch (error) {
    if (!isRefusal(error, 'conflict')) throw error;
  }
}

/** An edit that the agent undoes adds no event. */
export async function recordEvents(api: ObjectApi, change: Change<Leak>, time: Date): Promise<void> {
  const { apiVersion, kind, metadata, spec, status } = change.after;
  const about = { apiVersion, kind, name: metadata.name, uid: metadata.uid };
  const since = status?.conditions?.[0]?.lastTransitionTime;
  for (const { occasion, ...event } of [...holdEvents(change), ...approvalEvents(change), ...phaseEvents(change)])
    await recordOnce(api, { ...event, about, host: spec.node, time }, occasion ? [since, occasion] : [since]);
}
