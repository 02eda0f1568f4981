// Lists of names and labels. A misread exemption would silently protect nothing. So the usual ways to write a list are
// accepted, and any other character that cannot be part of a name is an error.
import { type Parse, withForm } from './values.ts';

const QUOTES = `"'\`‘’‚‛“”„‟«»‹›`;
const QUOTE = new RegExp(`[${QUOTES}]`, 'u');
const WRAPPING = new RegExp(`^[\\s[${QUOTES}]+|[\\s\\]${QUOTES}]+$`, 'gu');

const unwrapped = (text: string): string => text.replace(WRAPPING, '');

/** The items between the commas, as they were typed. Empty ones are left out. */
const itemsOf = (text: string): string[] =>
  text
    .split(',')
    .map((item) => item.trim())
    .filter((item) => unwrapped(item) !== '');

/** A character that is not ASCII may be invisible, or look like another. */
function describe(character: string): string {
  if (/[!-~]/.test(character)) return `the character ${character}`;
  return `the character U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;
}

const MISTAKES: readonly (readonly [RegExp, string])[] = [
  [/(^|\s)-/, 'an item begins with a dash. In a YAML list, a space must follow each dash'],
  [/#/, 'it contains a #. A comment needs a line of its own'],
  [/[*?^]/, 'patterns are not supported. Give each name in full'],
  [/\$|\{\{/, 'it contains a variable that was not expanded'],
  [/\[\d+$/, "it is an allocation's name. Give its job, which is the part before the dot"],
  [/[\s;|]/, 'put commas between the items'],
];

function mistakeIn(name: string, foreign: RegExp): string | undefined {
  const [stray] = foreign.exec(name) ?? [];
  if (stray === undefined) return undefined;
  return MISTAKES.find(([pattern]) => pattern.test(name))?.[1] ?? `${describe(stray)} is not allowed there`;
}

/** Each finds the first character that does not belong. */
const NOT_IN_NAMESPACE = /^[.-]|[^\w.-]|\.$/u;
const NOT_IN_JOB = /^[^\p{L}\p{N}_]|[^\p{L}\p{M}\p{N}_./:@+()=&~%!-]|\p{DI}|[./:]$/u;
const NOT_IN_KEY = /^[^\p{L}\p{N}_]|[^\p{L}\p{M}\p{N}_./@+-]|\p{DI}|[./]$/u;
const NOT_IN_VALUE = new RegExp(`^=|[*;|$\\[\\]{}\\\\，；、${QUOTES}\\p{C}\\p{DI}]|[^\\S ]| [#-]| .*=|.#`, 'u');

/** The chart checks its lists with these too, so they must mean the same in Go, which has no lookaround. */
export const LIST_SYNTAX = { wrapping: WRAPPING, quote: QUOTE, notInKey: NOT_IN_KEY, notInValue: NOT_IN_VALUE };

const namesWithout = (foreign: RegExp): Parse<string[]> =>
  withForm({ is: 'names', foreign }, (text) =>
    itemsOf(text).map((item) => {
      const mistake = mistakeIn(unwrapped(item), foreign);
      if (mistake) throw new Error(`"${item}" is not a name: ${mistake}`);
      return unwrapped(item);
    }),
  );

export const namespaces = namesWithout(NOT_IN_NAMESPACE);
export const names = namesWithout(NOT_IN_JOB);

function mistakeInValue(value: string, isQuoted: boolean): string | undefined {
  const mistake = mistakeIn(value, NOT_IN_VALUE);
  if (mistake || isQuoted || !value.includes(' ')) return mistake;
  return 'put a comma between two labels, or quotes around a value that has a space';
}

export const labels: Parse<{ key: string; value?: string }[]> = withForm({ is: 'labels' }, (text) =>
  itemsOf(text).map((item) => {
    const [key = '', value = ''] = item.split(/=(.*)/s).map(unwrapped);
    const mistake =
      (key === '' ? 'it has no key' : undefined) ??
      (key.includes(':') ? 'put = between a key and its value' : undefined) ??
      mistakeIn(key, NOT_IN_KEY) ??
      mistakeInValue(value, QUOTE.test(item));
    if (mistake) throw new Error(`"${item}" is not a label such as keep or keep=true: ${mistake}`);
    return { key, value: value || undefined };
  }),
);
