// Safety rule 4, for a source that could list all but some kinds.
import { type Entry, isOpenLeak, type Ledger } from '../model/ledger.ts';
import type { JudgedOwner, ServerAnswer, Unseen } from '../model/source.ts';

/**
 * The entries that take the place of those planned. A leak keeps what it was last seen to have of those kinds, and
 * the ledger keeps every leak's proof of ownership until they can be listed again: nothing else of it may be left then.
 */
export function entriesWithUnseen(
  planned: Ledger['owners'],
  before: Ledger['owners'],
  answers: readonly ServerAnswer[],
  judged: ReadonlyMap<string, JudgedOwner>,
): Record<string, Entry> {
  const entries: Record<string, Entry> = {};
  for (const { source, unseen, blind } of answers) {
    if (!unseen || blind) continue;
    for (const [key, earlier] of Object.entries(before)) {
      const isUnwanted = (judged.get(key)?.verdict.is ?? 'unwanted') === 'unwanted';
      if (earlier.owner.source === source && isUnwanted && (earlier.wait ?? earlier.unseen))
        entries[key] = withUnseen(planned[key] ?? { ...earlier, wait: undefined, statuses: [] }, earlier, unseen);
    }
  }
  return entries;
}

function withUnseen(planned: Entry, earlier: Entry, { kinds, message }: Unseen): Entry {
  const entry = { ...planned, unseen: true };
  const last = earlier.statuses.find(isOpenLeak);
  const hidden = last?.resources.filter(({ kind }) => kinds.includes(kind)) ?? [];
  if (!last || !earlier.wait || hidden.length === 0) return entry;

  const open = planned.statuses.find(isOpenLeak);
  if (open) return { ...entry, statuses: [{ ...open, resources: [...open.resources, ...hidden] }] };
  const stalled = last.phase === 'Collecting' && ({ phase: 'Failed', because: 'StepFailed' } as const);
  const status = { ...last, ...stalled, message, resources: hidden, shadows: [] };
  return { ...entry, wait: { ...earlier.wait, sighted: false }, statuses: [status] };
}
