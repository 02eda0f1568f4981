import type { z } from 'zod';
import { conform } from '../collector/shape.ts';
import { Blind } from '../model/verdict.ts';

export const LOOKUPS_AT_ONCE = 8;

export interface Reply {
  readonly status: number;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: string;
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
