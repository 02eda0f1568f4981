import { createHash } from 'node:crypto';

/**
 * Spares the parsing of a text that is the same as last time. The text is still read afresh, and only its digest is
 * kept, since it may hold secrets. `parse` must depend on that text alone.
 */
export function unlessUnchanged<T>(): (text: string, parse: () => T) => T {
  let last: { readonly digest: string; readonly parsed: T } | undefined;
  return (text, parse) => {
    const digest = createHash('sha256').update(text).digest('base64');
    if (last?.digest !== digest) last = { digest, parsed: parse() };
    return last.parsed;
  };
}
