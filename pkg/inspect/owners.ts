import type { Owner } from '../model/owner.ts';

/** The owners whose ID begins with this text. If an allocation matches, its helpers and claims are left out. */
export function ownersNamed<T extends { readonly owner: Owner }>(text: string, all: readonly T[]): T[] {
  const start = text.trim().toLowerCase();
  const matches = all.filter(({ owner }) => start !== '' && owner.id.toLowerCase().startsWith(start));
  const exact = matches.filter(({ owner }) => owner.id.toLowerCase() === start);
  const ids = new Set(matches.map(({ owner }) => owner.id));
  const found =
    exact.length > 0 ? exact : matches.filter(({ owner }) => !ids.has(/^(.*?)\//.exec(owner.id)?.[1] ?? ''));
  if (found.length <= 1) return found;
  const some = found.slice(0, 5).map(({ owner }) => owner.id);
  throw new Error(`"${text}" is the start of ${found.length} IDs: ${some.join(', ')}. Give more characters of the ID.`);
}
