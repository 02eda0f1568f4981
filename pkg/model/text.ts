import { groupBy } from './group.ts';
import type { ResourceRef } from './kinds/common.ts';
import type { Owner } from './owner.ts';

/** Controls, line separators, and the marks that reorder text on a terminal. */
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** One line that a terminal shows and does not obey. */
export const printable = (text: string): string => text.replace(UNPRINTABLE, escape);

/** JSON or YAML that means the same, with the controls escaped that those formats let through inside strings. */
export const inertJson = (json: string): string => json.replace(UNPRINTABLE, (c) => (c === '\n' ? c : escape(c)));

export const clip = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, '')}…` : text;

/** An owner that is not a UUID or a hash is short already, and its start alone would not identify it. */
export const shortId = (id: string): string =>
  id.replace(/^([0-9a-z]{8})[0-9a-z]{17}$|(?<=^|^sandbox-)([0-9a-f]{8})[0-9a-f-]{24,}/, '$1$2');

/** The workload as its operator names it, such as `default/web2`. */
export const workloadOf = ({ namespace, name }: Pick<Owner, 'name' | 'namespace'>): string | undefined =>
  name && (namespace ? `${namespace}/${name}` : name);

/** As `93a172fc (default/web2)`. */
export const labelOf = (id: string, workload?: string): string => `${shortId(id)}${workload ? ` (${workload})` : ''}`;
export const ownerLabel = (owner: Owner): string => labelOf(owner.id, workloadOf(owner));

/** A word that can be pasted into a shell, although it may hold a workload's text. */
export const quoted = (word: string): string =>
  /^[\w./:=,@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** An ISO time without the fraction of its second. */
export const inWholeSeconds = (time: string): string => time.replace(/\.\d+Z$/, 'Z');

export const counted = (n: number, noun: string): string => `${n} ${noun}${n === 1 ? '' : 's'}`;

/** As "2 wanted, 1 stopping". */
export const tally = (words: readonly string[]): string =>
  [...groupBy(words, (word) => [word])].map(([word, { length }]) => `${length} ${word.toLowerCase()}`).join(', ');

/** As `container×2,ip-lease`. */
export const briefly = (resources: readonly ResourceRef[]): string =>
  [...groupBy(resources, ({ kind }) => [kind])]
    .map(([kind, { length }]) => (length > 1 ? `${kind}×${length}` : kind))
    .join(',') || '-';
