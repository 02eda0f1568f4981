import type { z } from 'zod';
import type { Reply } from './http.ts';
import { conform } from '../collector/shape.ts';
import { Blind } from '../model/verdict.ts';

export const LOOKUPS_AT_ONCE = 8;

/** GET, and nothing else (safety rule 10). Throws Blind when there is no reply. */
export type Get = (path: string, signal: AbortSignal, accept?: string) => Promise<Reply>;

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
