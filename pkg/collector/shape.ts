import { z } from 'zod';
import { Blind } from '../model/verdict.ts';

const LONG_LIST = 200;
const compiledShapes = new WeakMap<z.ZodType, z.ZodType>();

/** The same shape, for checking so many items. Compiling it takes some milliseconds once, and makes it several times faster. */
export function shapeFor<T>(shape: z.ZodType<T>, items: number): z.ZodType<T> {
  if (items < LONG_LIST) return shape;
  if (!compiledShapes.has(shape)) compiledShapes.set(shape, z.compile(shape));
  return compiledShapes.get(shape) as z.ZodType<T>;
}

/** Checks a daemon's reply. Throws one line that names the first field which is not as expected. */
export function conform<T>(shape: z.ZodType<T>, reply: unknown, prefix = ''): T {
  const parsed = shapeFor(shape, Array.isArray(reply) ? reply.length : 1).safeParse(reply);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const field = issue?.path.join('.').slice(0, 100) || 'the reply';
  throw new Blind('UnexpectedReply', `${prefix}${field}: ${issue?.message ?? ''}`);
}

export const unexpected = (what: string, why: string): Blind =>
  new Blind('UnexpectedReply', `cannot read ${what}: ${why}`);

export function parseBody<T>(shape: z.ZodType<T>, body: string, what: string): T {
  let json: unknown;
  try {
    json = JSON.parse(body);
  } catch {
    throw unexpected(what, 'the reply is not JSON');
  }
  return conform(shape, json, `cannot read ${what}: `);
}
