import type { Approval, Entry, Heard, Ledger } from '../model/ledger.ts';
import { resumed, unapproved, withoutApprovals } from './say.ts';

/** The spec of one Kubernetes object. */
export interface Say extends Heard {
  readonly name: string;
  /** The leak as the object showed it when its spec changed. Absent once the object has answered that change. */
  readonly shown?: Approval & { readonly firstSeen: string };
}

/**
 * Safety rule 9: takes in what has changed on the objects since the ledger last heard them. A hold outlasts its object;
 * an approval does not. So deleting an object can only ever prevent a removal.
 */
export function withSays(ledger: Ledger, says: readonly Say[]): Ledger {
  const owners = { ...ledger.owners };
  const heard: Record<string, Heard> = {};
  // When the node's own report has changed, a pause may have begun or ended, before or after an approval.
  const mayBePaused = ledger.paused || says.some((say) => say.owner === undefined && hasChanged(say, ledger));
  let next = ledger;
  for (const say of says) {
    const { name, owner, uid, generation, approved } = say;
    const before = lastHeard(ledger, say);
    if (before && before.generation > generation) {
      heard[name] = before;
      continue;
    }
    const hold = changedHold(say, before);
    heard[name] = { owner, uid, generation, approved, hold: say.hold };
    if (owner === undefined) {
      if (hold !== undefined) next = hold ? { ...next, paused: true } : resumed(next);
      continue;
    }
    const entry = owners[owner];
    // A hold on an owner that the ledger lacks is news again when it has one.
    if (!entry) heard[name] = { owner, uid, generation, approved, hold: false };
    else {
      const held = hold === undefined ? entry : { ...entry, hold: hold || undefined };
      owners[owner] = approved && !before?.approved && !mayBePaused ? approve(held, say) : held;
    }
  }
  next = { ...next, owners: withoutWithdrawn(owners, Object.values(heard)), heard };
  return next.paused || ledger.paused ? withoutApprovals(next) : next;
}

/** The objects with a hold or a pause that the ledger does not have yet. */
export const newHolds = (ledger: Ledger, says: readonly Say[]): Say[] =>
  says.filter((say) => {
    const before = lastHeard(ledger, say);
    return changedHold(say, before) === true && (before?.generation ?? 0) <= say.generation;
  });

const lastHeard = ({ heard }: Ledger, { name, uid }: Say): Heard | undefined =>
  heard?.[name]?.uid === uid ? heard[name] : undefined;

const hasChanged = (say: Say, ledger: Ledger): boolean => say.generation > (lastHeard(ledger, say)?.generation ?? 1);

function withoutWithdrawn(owners: Ledger['owners'], heard: readonly Heard[]): Ledger['owners'] {
  const standing = new Set(heard.flatMap(({ uid, approved }) => (approved ? [uid] : [])));
  const next = { ...owners };
  for (const [key, entry] of Object.entries(owners)) {
    const by = entry.wait?.approval?.by;
    if (by !== undefined && !standing.has(by)) next[key] = unapproved(entry);
  }
  return next;
}

/** What an object says at first sight releases nothing: it may only be what the object was made with. */
function changedHold({ hold }: Say, before: Heard | undefined): boolean | undefined {
  if (hold === before?.hold) return undefined;
  if (hold === true) return true;
  return before && before.hold !== false ? false : undefined;
}

/** The approval is for the verdict on show. The planner lets it lapse if that is no longer the verdict. */
function approve(entry: Entry, { uid, shown }: Say): Entry {
  if (!entry.wait || !shown || !entry.statuses.some(({ firstSeen }) => firstSeen === shown.firstSeen)) return entry;
  return { ...entry, wait: { ...entry.wait, approval: { verdict: shown.verdict, releases: shown.releases, by: uid } } };
}
