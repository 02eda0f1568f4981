// Damages real samples.
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { textWith } from './text.ts';

/** What a real program printed in a lab host. */
export const sample = (name: string): string => readFileSync(new URL(`samples/${name}.txt`, import.meta.url), 'utf8');

/** Large enough that a parser whose work grows with the square of its input takes seconds. */
const GROWN_BYTES = 256 * 1024;

const place = fc.noBias(fc.nat());
const once = <T>(arbitrary: fc.Arbitrary<T>, weight: number) => ({ arbitrary, weight });

/** Each sample with a few pieces cut, copied, replaced or repeated many times. */
export function mutatedText(samples: readonly string[], ...pieces: string[]): fc.Arbitrary<string> {
  const edit = fc.record({
    how: fc.oneof(
      once(fc.constantFrom('delete', 'insert', 'replace', 'copy'), 200),
      once(fc.constant('end'), 10),
      once(fc.constant('grow'), 1),
    ),
    at: place,
    from: place,
    length: fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 200 })),
    piece: textWith('\0', ...pieces),
  });
  return fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 4 }))
    .map(([original, edits]) =>
      edits.reduce((text, { how, at, from, length, piece }) => {
        const [start, source] = [at % (text.length + 1), from % (text.length + 1)];
        const [head, tail] = [text.slice(0, start), text.slice(start)];
        const copy = text.slice(source, source + length);
        if (how === 'delete') return head + tail.slice(length);
        if (how === 'insert') return head + piece + tail;
        if (how === 'replace') return head + piece + tail.slice(length);
        if (how === 'copy') return head + copy + tail;
        const unit = (from % 2 ? piece : copy) || '\0';
        return how === 'end' ? head : head + unit.repeat(GROWN_BYTES / unit.length) + tail;
      }, original),
    );
}

type Holder = Record<string, unknown>;

const fieldsOf = (value: unknown): [Holder, string][] =>
  typeof value === 'object' && value !== null
    ? Object.entries(value).flatMap(([key, inner]) => [[value as Holder, key] as [Holder, string], ...fieldsOf(inner)])
    : [];

export const ODD_KEYS = ['__proto__', 'constructor', 'toString', 'length', ''];

/** As `mutatedText`, and also valid JSON in which a few fields are removed, renamed or given another value. */
export function mutatedJson(samples: readonly string[], ...pieces: string[]): fc.Arbitrary<string> {
  const word = fc.constantFrom(...ODD_KEYS, ...pieces);
  const edit = fc.record({
    how: fc.constantFrom('delete', 'rename', 'replace', 'copy'),
    at: place,
    from: place,
    key: word,
    value: fc.oneof(word, textWith(...pieces), fc.jsonValue({ maxDepth: 2 })),
  });
  const valid = fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([original, edits]) => {
      const json: unknown = JSON.parse(original);
      for (const { how, at, from, key, value } of edits) {
        const fields = fieldsOf(json);
        if (fields.length === 0) break;
        const [[holder, name], [other, otherName]] = [fields[at % fields.length], fields[from % fields.length]];
        const put = (where: string, what: unknown) =>
          Reflect.defineProperty(holder, where, {
            value: JSON.parse(JSON.stringify(what)),
            enumerable: true,
            configurable: true,
          });
        if (how === 'rename' && !Array.isArray(holder)) put(key, holder[name]);
        if (how === 'delete' || how === 'rename') Reflect.deleteProperty(holder, name);
        else put(name, how === 'copy' ? other[otherName] : value);
      }
      return JSON.stringify(json);
    });
  return fc.oneof(once(valid, 3), once(mutatedText(samples, ...pieces), 1));
}
