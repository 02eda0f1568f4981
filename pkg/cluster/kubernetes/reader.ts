import { z } from 'zod';
import { conform } from '../../collector/shape.ts';
import { Blind } from '../../model/verdict.ts';
import { isAbsent, timestamp } from '../../source/kubernetes/api.ts';
import type { Answer, Apis, KubeClient, Options } from '../../source/kubernetes/client.ts';

export const METADATA_ONLY = { Accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };

export const metadata = z.object({
  uid: z.string(),
  name: z.string(),
  deletionTimestamp: timestamp.nullish(),
  finalizers: z.array(z.string()).nullish(),
});

const status = z.object({
  kind: z.literal('Status'),
  message: z.string().optional(),
});

/** What a request is for, and the right that it takes, such as "list on pods". */
export interface Purpose extends Pick<Options, 'headers'> {
  readonly what: string;
  readonly right: string;
}

function statusIn({ complaint }: Answer): z.infer<typeof status> | undefined {
  try {
    return status.safeParse(JSON.parse(complaint)).data;
  } catch {
    return undefined;
  }
}

/** The credentials are good, so other requests may still work. */
export class MissingRight extends Blind {}

/** @param action such as "read the nodes" */
export function refusal(answer: Answer, action: string, right: string): Blind {
  if (answer.status === 401)
    return new Blind('Forbidden', `cannot ${action}: the API server does not accept the credentials`);
  const said = (statusIn(answer)?.message ?? answer.complaint).trim().slice(0, 200);
  // An admission policy also answers with 403, and more rights would not help then.
  if (answer.status === 403 && !/denied (the )?request/.test(said))
    return new MissingRight('Forbidden', `cannot ${action}: the account needs ${right}`);
  return new Blind('UnexpectedReply', `cannot ${action}: status ${answer.status}: ${said}`);
}

/** zod compiles a shape at its first use, so each list's is made once. */
const listShapes = new WeakMap<z.ZodType, z.ZodType>();

function listOf<T>(item: z.ZodType<T>): z.ZodType<{ items?: T[] | null }> {
  if (!listShapes.has(item)) listShapes.set(item, z.object({ items: z.array(item).nullish() }));
  return listShapes.get(item) as z.ZodType<{ items?: T[] | null }>;
}

type Call = (apis: Apis) => Promise<unknown>;

/** Reads objects from the API server. No request names a resource version, so every answer is a consistent read. */
export class ObjectReader {
  readonly #ask: (call: Call, purpose: Purpose) => Promise<Answer>;

  constructor({ read }: Pick<KubeClient, 'read'>, signal?: AbortSignal) {
    this.#ask = (call, { headers }) => read(call, { signal, headers });
  }

  /** Undefined when there is no such object. */
  async one<T>(shape: z.ZodType<T>, purpose: Purpose, call: Call): Promise<T | undefined> {
    const answer = await this.#ask(call, purpose);
    return isAbsent(answer) ? undefined : accepted(shape, answer, purpose);
  }

  async all<T>(shape: z.ZodType<T>, purpose: Purpose, call: Call): Promise<T[]> {
    return accepted(listOf(shape), await this.#ask(call, purpose), purpose).items ?? [];
  }
}

function accepted<T>(shape: z.ZodType<T>, answer: Answer, { what, right }: Purpose): T {
  if (answer.status !== 200 || answer.data === undefined) throw refusal(answer, `read ${what}`, right);
  return conform(shape, answer.data, `cannot read ${what}: `);
}
