import type { Entry } from '../model/ledger.ts';
import type { Owner, Traits } from '../model/owner.ts';
import type { JudgedOwner } from '../model/source.ts';
import type { Cause } from '../model/verdict.ts';
import type { Exemptions } from './types.ts';

export const EXEMPT = 'Exempt';

/** What the ledger is to keep. A process with other exemptions may share it, so no label is ever dropped. */
export function traitsOf({ traits }: JudgedOwner, entry: Entry | undefined, exempt?: Exemptions): Traits | undefined {
  const before = entry?.traits;
  const matters = (key: string): boolean =>
    Object.hasOwn(before?.labels ?? {}, key) || exempt?.labels.some((label) => label.key === key) === true;
  const fresh = Object.entries(traits?.labels ?? {}).filter(([key]) => matters(key));
  const job = traits?.job ?? before?.job;
  const labels = fresh.length > 0 ? { ...before?.labels, ...Object.fromEntries(fresh) } : before?.labels;
  return job === undefined && !labels ? undefined : { job, labels };
}

/** Safety rule 9: like a hold, it beats an approval. */
export function exemptionOf({ namespace }: Owner, traits: Traits = {}, exempt?: Exemptions): Cause | undefined {
  const { job = '', labels = {} } = traits;
  const [match] = [
    ...(exempt?.namespaces ?? []).filter((name) => name === namespace).map((name) => `namespace ${name}`),
    // The runs of a periodic or parameterised Nomad job are named after it.
    ...(exempt?.jobs ?? []).filter((name) => `${job}/`.startsWith(`${name}/`)).map((name) => `job ${name}`),
    ...(exempt?.labels ?? [])
      .filter(({ key, value }) => Object.hasOwn(labels, key) && labels[key] === (value ?? labels[key]))
      .map(({ key }) => `label ${key}`),
  ];
  return match === undefined ? undefined : { reason: EXEMPT, message: `it is exempt by its ${match}` };
}

/** For a running owner: without a record, now or in the ledger, nothing shows that it is not exempt. */
export function doubtAboutExemption(traits: Traits | undefined, exempt?: Exemptions): Cause | undefined {
  const hasAny = exempt && exempt.namespaces.length + exempt.jobs.length + exempt.labels.length > 0;
  if (!hasAny || traits?.job !== undefined) return undefined;
  return { reason: 'MaybeExempt', message: 'it still runs, and its job is not known, so it may be exempt' };
}
