import type { Approval, Entry, Heard, Ledger } from '../model/ledger.ts';
import { resumed } from './say.ts';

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
  let next = ledger;
  for (const say of says) {
    const { name, owner, uid, generation, approved } = say;
    const before = ledger.heard?.[name]?.uid === uid ? ledger.heard[name] : undefined;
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
      owners[owner] = approved && !before?.approved ? approve(held, say) : held;
    }
  }
  return { ...next, owners: withoutWithdrawn(owners, Object.values(heard)), heard };
}

function withoutWithdrawn(owners: Ledger['owners'], heard: readonly Heard[]): Ledger['owners'] {
  const standing = new Set(heard.flatMap(({ uid, approved }) => (approved ? [uid] : [])));
  const next = { ...owners };
  for (const [key, entry] of Object.entries(owners)) {
    const by = entry.wait?.approval?.by;
    if (entry.wait && by !== undefined && !standing.has(by)) {
      next[key] = { ...entry, wait: { ...entry.wait, approval: undefined, progress: undefined } };
    }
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
