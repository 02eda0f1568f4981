// What the chart accepts under `settings`, from the form that each setting's parser declares.
import { LIST_SYNTAX } from '../pkg/config/lists.ts';
import { type Key, SETTINGS } from '../pkg/config/settings.ts';
import { DURATION, type Form } from '../pkg/config/values.ts';

/** In Go, which Helm is written in, `\s` is only ASCII. */
const SPACE = '[\\s\\p{Z}]';
const MS_IN = { ms: 1, s: 1000, m: 60_000, h: 3600_000, d: 86_400_000 };

function formOf(key: Key): Form {
  const { form } = SETTINGS[key].parse;
  if (!form) throw new Error(`the parser of the setting ${key} needs a form, so that the chart can check it`);
  return form;
}

const inAnyCase = (word: string) => word.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);

/** The numbers from 0 to `most`, without leading zeros. */
function upTo(most: number): string {
  const digits = [...String(most)].map(Number);
  const shorter = digits.length > 1 ? [`\\d{1,${digits.length - 1}}`] : [];
  const smaller = digits.flatMap((digit, i) =>
    digit > 0 ? [`${digits.slice(0, i).join('')}[0-${digit - 1}]\\d{${digits.length - i - 1}}`] : [],
  );
  return [...shorter, ...smaller, most].join('|');
}

/** Matches one value with the spaces around it. Undefined where a pattern cannot say what is allowed. */
function patternOf(form: Form): string | undefined {
  const padded = (pattern: string) => `${SPACE}*(${pattern})${SPACE}*`;
  const digits = `(\\d${SPACE}*)+`;
  switch (form.is) {
    case 'text':
      return '[^,]+';
    case 'socket':
      return padded('(unix://)?/[^,]*');
    case 'choice':
      return padded(form.choices.map(inAnyCase).join('|'));
    case 'number':
      return padded(`0*(${upTo(form.most)})`);
    case 'duration':
      return padded(`0|(${digits}(\\.${SPACE}*${digits})?(m${SPACE}*s|[smhd])${SPACE}*)+`);
    case 'list':
      // Commas at the end are ignored, but a list of nothing else is refused.
      return form.of.is === 'text'
        ? `([^,]+,)*[^,]*[^,\\s\\p{Z}](,|${SPACE})*`
        : `${patternOf(form.of)}(,${patternOf(form.of)})*(,|${SPACE})*`;
    default:
      return undefined;
  }
}

/** The usual way to write a value. It comes first in Helm's error, and is easier to read than the whole pattern. */
function usualOf(form: Form): object[] {
  if (form.is === 'list') return usualOf(form.of);
  if (form.is === 'choice') return [{ enum: form.choices }];
  return form.is === 'duration' ? [{ type: 'string', pattern: DURATION.source }] : [];
}

function expectedOf(form: Form): string {
  switch (form.is) {
    case 'text':
      return 'text';
    case 'socket':
      return 'a socket such as /run/podman/podman.sock';
    case 'choice':
      return `one of ${form.choices.join(', ')}`;
    case 'number':
      return `a whole number up to ${form.most}`;
    case 'duration':
      return `a duration between ${form.leastMs}ms and ${form.mostMs / MS_IN.d}d, such as 90s, 1m30s or 1h`;
    case 'list':
      return `a list in which each item is ${expectedOf(form.of)}`;
    case 'names':
      return 'a list of exact names. Write it as [a, b], or put a space after each dash';
    case 'labels':
      return 'a list of exact labels. Write it as [keep, team=data], or put a space after each dash';
  }
}

/** The chart joins a list with commas, and an empty value leaves the default in force. */
export function settingSchema(key: Key): object {
  const form = formOf(key);
  const schema = { description: SETTINGS[key].help, type: ['string', 'integer', 'array'], items: { type: 'string' } };
  const pattern = form.is === 'text' ? undefined : patternOf(form);
  if (!pattern) return schema;
  const blank = form.is === 'list' ? `(,|${SPACE})*` : '';
  const text = { anyOf: [...usualOf(form), { pattern: `^(${pattern}|${blank})$` }] };
  const numbers = {
    number: { minimum: 0, maximum: 'most' in form && form.most },
    duration: { minimum: 0, maximum: 0 },
  };
  return {
    ...schema,
    ...text,
    ...((form.is === 'number' || form.is === 'duration') && numbers[form.is]),
    items: { type: 'string', ...text },
  };
}

/** The characters that a pattern matches, as the inside of a class in Go. None of those that are asked for is past U+E0FFF. */
function rangesOf(pattern: string): string {
  const matches = new RegExp(pattern, 'u');
  const has = (point: number) => point >= 0 && matches.test(String.fromCodePoint(point));
  let ranges = '';
  for (let point = 0; point <= 0xe0fff; point++) {
    if (!has(point)) continue;
    if (!has(point - 1)) ranges += `\\x{${point.toString(16)}}`;
    else if (!has(point + 1)) ranges += `-\\x{${point.toString(16)}}`;
  }
  return ranges;
}

/** Go has the general categories of Unicode, but not its other properties. */
const inGo = ({ source }: RegExp): string =>
  source.replace(/\[(?:\\.|[^\]\\])*\]|\\p\{DI\}|\\./g, (atom) => {
    if (/\\p\{[A-Z]\}/.test(atom)) return atom.replace('\\p{DI}', rangesOf);
    return /\\[sS]|\{DI\}/.test(atom) ? `[${rangesOf(atom)}]` : atom;
  });

function ruleOf(form: Form): object {
  const { wrapping, quote, notInKey, notInValue } = LIST_SYNTAX;
  if (form.is === 'names') return { wrapping: inGo(wrapping), notInName: inGo(form.foreign) };
  if (form.is === 'labels')
    return { wrapping: inGo(wrapping), notInName: inGo(notInKey), notInValue: inGo(notInValue), quote: inGo(quote) };
  const range = form.is === 'duration' && { units: MS_IN, least: form.leastMs, most: form.mostMs };
  return { pattern: `^(${patternOf(form)})$`, ...range };
}

/** What templates/_settings.tpl checks, on the text that the program will get. */
export const settingRules = (keys: readonly Key[]): object =>
  Object.fromEntries(
    keys
      .map((key) => [key, formOf(key)] as const)
      .filter(([, form]) => form.is !== 'text')
      .map(([key, form]) => [key, { expected: expectedOf(form), ...ruleOf(form) }]),
  );
