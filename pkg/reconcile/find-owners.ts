import type { Clock } from '../model/clock.ts';
import type { Owner } from '../model/owner.ts';
import { readersOf, type Source } from '../model/source.ts';
import { observe } from './observe.ts';

/** A hold must not wait for a runtime that hangs. */
const FULL_ID_MS = 400;

/**
 * The owners that have something on this host, found without asking a server. When the host cannot be read in time,
 * a name that has the form of a full ID is accepted. A later pass drops it if it has nothing here.
 */
export async function ownersOnHost(
  { sources, clock }: { readonly sources: readonly Source[]; readonly clock: Clock },
  names: readonly string[],
): Promise<Owner[]> {
  const areFull = names.every((name) => sources.some((source) => source.isId(name)));
  const host = await observe(readersOf(sources), clock, { limitMs: areFull ? FULL_ID_MS : undefined });
  const found = sources.flatMap((source) => source.attribute(host, new Map()).map(({ owner }) => owner));
  const missing = names.filter((name) => !found.some(({ id }) => id === name));
  const believed = sources
    .filter(({ needs }) => needs.some((reader) => host.failures.has(reader)))
    .flatMap((source) => missing.filter((id) => source.isId(id)).map((id) => ({ source: source.name, id })));
  return [...found, ...believed];
}
