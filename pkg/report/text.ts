/** Controls, line separators, and the marks that reorder text on a terminal. */
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** One line that a terminal shows and does not obey. */
export const printable = (text: string): string => text.replace(UNPRINTABLE, escape);

/** JSON or YAML that means the same, with the controls escaped that those formats let through inside strings. */
export const inertJson = (json: string): string => json.replace(UNPRINTABLE, (c) => (c === '\n' ? c : escape(c)));

export const clip = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, '')}…` : text;
