import type { z } from 'zod';
import { conform } from '../host/shape.ts';
import { Blind } from '../model/verdict.ts';

export const MAX_REPLY_BYTES = 128 * 1024 * 1024;
export const LOOKUPS_AT_ONCE = 8;

export interface Reply {
  readonly status: number;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: string;
}

/** GET, and nothing else (safety rule 10). Throws Blind when there is no reply. */
export type Get = (path: string, signal: AbortSignal) => Promise<Reply>;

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
