// Checks each exemption for `doctor`. Only this finds a name that is valid but matches nothing.
import { closest, distance } from 'fastest-levenshtein';
import { type Check, ok, warning } from '../model/check.ts';
import type { Ledger } from '../model/ledger.ts';
import { type Owner, ownerKey, type Traits } from '../model/owner.ts';
import { blindness, type ServerAnswer } from '../model/source.ts';
import { counted, ownerLabel } from '../model/text.ts';
import { exemptionOf, NO_EXEMPTIONS } from '../plan/exemptions.ts';
import type { Exemptions } from '../plan/types.ts';

const MOST_SHOWN = 3;

interface Known extends Pick<ServerAnswer, 'jobNames'> {
  readonly owner: Owner;
  readonly traits: Traits;
}

interface Exemption {
  readonly kind: string;
  readonly text: string;
  readonly alone: Exemptions;
  /** What an owner has of this kind. */
  readonly namesOf: (known: Known) => string[];
}

const eachOf = ({ namespaces, jobs, labels }: Exemptions): Exemption[] => [
  ...namespaces.map((text) => ({
    kind: 'namespace',
    text,
    alone: { ...NO_EXEMPTIONS, namespaces: [text] },
    namesOf: ({ owner }: Known) => [owner.namespace ?? []].flat(),
  })),
  ...jobs.map((text) => ({
    kind: 'job',
    text,
    alone: { ...NO_EXEMPTIONS, jobs: [text] },
    namesOf: ({ traits }: Known) => [traits.job ?? []].flat(),
  })),
  ...labels.map((label) => ({
    kind: 'label',
    text: label.value === undefined ? label.key : `${label.key}=${label.value}`,
    alone: { ...NO_EXEMPTIONS, labels: [label] },
    namesOf: ({ traits }: Known) =>
      Object.entries(traits.labels ?? {}).map(([key, value]) => (label.value === undefined ? key : `${key}=${value}`)),
  })),
];

/** The owners that have something here. The ledger supplies what the server no longer reports. */
const knownOwners = (answers: readonly ServerAnswer[], ledger: Ledger): Known[] =>
  answers.flatMap(({ judged, jobNames }) =>
    judged.map(({ owner, traits }) => {
      const entry = ledger.owners[ownerKey(owner)];
      return {
        jobNames,
        owner: owner.namespace === undefined ? (entry?.owner ?? owner) : owner,
        traits: { job: traits?.job ?? entry?.traits?.job, labels: { ...entry?.traits?.labels, ...traits?.labels } },
      };
    }),
  );

function remedyFor({ kind, text, namesOf }: Exemption, known: readonly Known[]): string {
  const names = known.flatMap(namesOf);
  const nearest = names.find((name) => text.split(/[/.:]/).includes(name)) ?? closest(text, ['', ...names]);
  const isNear = nearest !== '' && (text.includes(nearest) || distance(text.toLowerCase(), nearest.toLowerCase()) <= 3);
  return isNear
    ? `The nearest ${kind} here is ${nearest}. Correct the exemption if you meant that one.`
    : 'Check its spelling. If it is meant for other nodes, or for a future workload, ignore this warning.';
}

export function exemptions(exempt = NO_EXEMPTIONS, answers: readonly ServerAnswer[], ledger: Ledger): Check[] {
  const known = knownOwners(answers, ledger);
  const checks = eachOf(exempt).map((exemption) => {
    const subject = `${exemption.kind} ${exemption.text}`;
    const matches = known.filter(({ owner, traits, jobNames }) =>
      exemptionOf(owner, traits, exemption.alone, jobNames),
    );
    // A finished task's log helper is an owner of its own, and is no second match.
    const owners = matches.map(({ owner }) => owner).filter(({ id }) => !id.includes('/'));
    if (owners.length > 0) {
      const shown = [...owners.slice(0, MOST_SHOWN).map(ownerLabel), ...(owners.length > MOST_SHOWN ? ['…'] : [])];
      return ok('exemption', `${subject} matches ${counted(owners.length, 'owner')}: ${shown.join(', ')}`);
    }
    return answers.length === 0 || answers.some(blindness)
      ? warning('exemption', `${subject} cannot be checked now`, 'Fix the failure above, and run doctor again.')
      : warning('exemption', `${subject} matches nothing here now`, remedyFor(exemption, known));
  });
  return checks.length > 0 ? checks : [ok('exemption', 'no exemptions are set')];
}
