// What the targets share.
import assert from 'node:assert/strict';
import fc from 'fast-check';

/** One thing that must hold for every input. A check throws when it does not. */
export interface Property {
  readonly input: fc.Arbitrary<unknown>;
  check(input: unknown): unknown;
}

/** A parser's properties, each named by a sentence. */
export type Target = Readonly<Record<string, Property>>;

export const forAll = <T>(input: fc.Arbitrary<T>, check: (input: T) => unknown): Property => ({ input, check });

/** Compares as JSON does, so a field that is undefined counts as absent. */
export function assertSame(actual: unknown, expected: unknown): void {
  const plain = (value: unknown) => JSON.parse(JSON.stringify([value]))[0];
  assert.deepEqual(plain(actual), plain(expected));
}

/** Gives undefined when the parser refuses its input with one of its own messages. Any other error is a fault. */
export function unlessRefused<T>(message: RegExp, parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (error instanceof Error && message.test(error.message) && error.message.length < 500) return undefined;
    throw error;
  }
}

/** The items in the order of these numbers, which is any order. */
export const shuffled = <T>(items: readonly T[], order: readonly number[]): T[] =>
  items
    .map((item, i) => ({ item, rank: order[i % order.length] }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);

export const anyOrder = fc.array(fc.nat(99), { minLength: 1, maxLength: 40, size: 'max' });
