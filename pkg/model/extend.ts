/**
 * `{ ...base, ...more }`, for what is made for every resource in every look. V8 gives each spread that gains a key a
 * hidden class of its own, which takes about 30 times as long and slows every later read of the object.
 */
export const extend = <A extends object, const B extends object>(base: A, more: B): Omit<A, keyof B> & B =>
  Object.assign({}, base, more);
