/** `Map.groupBy`, which Node 20 lacks, for items that may belong to any number of groups. */
export function groupBy<T, K>(items: Iterable<T>, keysOf: (item: T) => Iterable<K>): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    for (const key of keysOf(item)) {
      const group = groups.get(key);
      if (group) group.push(item);
      else groups.set(key, [item]);
    }
  }
  return groups;
}

/** Gathers the values of each key. */
export function collate<K, V>(pairs: Iterable<readonly [K, V]>): Map<K, V[]> {
  const groups = new Map<K, V[]>();
  for (const [key, value] of pairs) {
    const group = groups.get(key);
    if (group) group.push(value);
    else groups.set(key, [value]);
  }
  return groups;
}

/** `{ ...original, ...fields }`, for what a pass copies by the thousand. Node 20 takes many times as long to add a field to a spread. */
export const copyWith = <T extends object, const F extends object>(original: T, fields: F): T & F =>
  Object.assign({}, original, fields);

/** Asks each question once. */
export function memoize<K, V>(ask: (key: K) => V): (key: K) => V {
  const answers = new Map<K, V>();
  return (key) => (answers.has(key) ? answers : answers.set(key, ask(key))).get(key) as V;
}
