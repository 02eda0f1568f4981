// What `explain --fleet` makes of the reports. It repeats what each agent has judged, and decides nothing.
import { canonicalAddress } from '../../host/address.ts';
import { isOpenLeak } from '../../model/ledger.ts';
import { ownerLabel, quoted } from '../../model/text.ts';
import type { Leak } from '../../report/objects.ts';
import { becauseOf, stillKept, whyNotApprovable } from '../approval.ts';
import type { Explanation } from '../explanation.ts';
import type { Subject } from '../subject.ts';
import { handleOf, nameOf } from './nodes.ts';
import { type FleetView, type Listed, listedAs, listedIn, operatorStop } from './recipients.ts';

const isOpen = ({ leak }: Listed): boolean => isOpenLeak(leak.status);

/** A report has addresses only in the names and descriptions of resources, such as a lease. */
const hasAddress = ({ status }: Leak, address: string): boolean =>
  status.phase !== 'Collected' &&
  status.resources.some(({ id, detail }) =>
    `${id} ${detail}`.split(/[\s/,]+/).some((word) => canonicalAddress(word) === address),
  );

/** Where there is a leak, findings and what was collected are left out. */
export function findInFleet(subject: Subject, view: FleetView): Listed[] {
  const all = listedIn(view.nodes);
  if (subject.is === 'owner') {
    const byId = listedAs(subject.text, all);
    return byId.length > 0 ? byId : all.filter(({ owner }) => owner.name === subject.text);
  }
  const found = all.filter(
    ({ leak }) =>
      (subject.is === 'port' && leak.status.ports?.includes(subject.port)) ||
      (subject.is === 'ip' && hasAddress(leak, subject.address)),
  );
  return found.some(isOpen) ? found.filter(isOpen) : found;
}

export function answerAbout({ is, title }: Subject, { node, owner, leak: { status } }: Listed): string {
  const what = { Reported: 'which has a finding', Collected: 'which has been collected' }[status.phase as string];
  const holder = `${ownerLabel(owner)}, ${what ?? 'a leak'}`;
  return `${title} on ${nameOf(node)} ${is === 'owner' ? 'is' : is === 'port' ? 'is held by' : 'belongs to'} ${holder}.`;
}

type Outlook = Pick<Explanation, 'when' | 'next'>;

function outlookOf(listed: Listed, view: FleetView, command: (words: string) => string): Outlook {
  const { node, owner, leak } = listed;
  const { phase, approved } = leak.status;
  const why = whyNotApprovable(leak);
  if (why !== undefined) return { when: `Nothing more is removed, since ${why.split(':')[0] ?? ''}.` };
  const stop = operatorStop(listed, view);
  if (stop) return { when: `Nothing is removed while ${stop.why}.`, next: command(stop.words) };
  if (stillKept(leak)) return { when: `It is held as ${becauseOf(leak) ?? ''}, until that reason ends.` };
  if (phase === 'Failed') return { when: 'A step has failed. The agent tries it again.' };
  if (approved || phase === 'Collecting') return { when: 'The agent removes it now.' };
  const next = command(`approve ${quoted(owner.id)} --fleet --node ${quoted(handleOf(node, view.all))}`);
  if (phase === 'Held')
    return { when: `It is held as ${becauseOf(leak) ?? ''}. The command below approves it anyway.`, next };
  if (phase === 'Suspected' && node.report?.status.mode === 'enforce')
    return { when: 'The agent removes it when its grace period ends. The command below skips that wait.', next };
  return { when: 'Nothing is removed until you approve it with the command below.', next };
}

/** A report has no evidence, rules or steps. `explain` on the node shows those. */
export function fleetExplanationOf(listed: Listed, view: FleetView, command: (words: string) => string): Explanation {
  const { phase, reason, message, resources } = listed.leak.status;
  return {
    node: listed.node.name,
    owner: listed.owner,
    phase,
    verdict: { reason, message },
    evidence: [],
    findings: [],
    resources,
    rules: [],
    steps: [],
    ...outlookOf(listed, view, command),
  };
}
