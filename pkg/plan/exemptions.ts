import type { Entry } from '../model/ledger.ts';
import type { Owner, Traits } from '../model/owner.ts';
import type { JudgedOwner } from '../model/source.ts';
import type { Exemptions } from './types.ts';

export const NO_EXEMPTIONS: Exemptions = { namespaces: [], jobs: [], labels: [] };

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

/** What exempts an owner, such as "job postgres". */
export function exemptionOf(
  { namespace }: Owner,
  { job, labels = {} }: Traits = {},
  exempt: Exemptions = NO_EXEMPTIONS,
  jobNames = (name: string): readonly string[] => [name],
): string | undefined {
  return [
    ...exempt.namespaces.filter((name) => name === namespace).map((name) => `namespace ${name}`),
    ...exempt.jobs.filter((name) => job !== undefined && jobNames(job).includes(name)).map((name) => `job ${name}`),
    ...exempt.labels
      .filter(({ key, value }) => Object.hasOwn(labels, key) && labels[key] === (value ?? labels[key]))
      .map(({ key }) => `label ${key}`),
  ][0];
}

export const hasAny = ({ namespaces, jobs, labels }: Exemptions = NO_EXEMPTIONS): boolean =>
  namespaces.length + jobs.length + labels.length > 0;
