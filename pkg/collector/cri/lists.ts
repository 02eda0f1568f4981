// Whole lists of containers and sandboxes. CRI has no pages, and containerd refuses to send a reply above 16 MiB.
import { z } from 'zod';
import { eachOf } from '../batch.ts';
import { GRPC, GrpcError } from '../grpc.ts';
import { conform } from '../shape.ts';

/** By CRI's numbers. */
export const CONTAINER_STATES = ['created', 'running', 'exited', 'unknown'] as const;
export const SANDBOX_STATES = ['ready', 'stopped'] as const;

/**
 * The order in which the states are listed. Wherever a container or a sandbox can go from one state, that state is
 * listed later too, so one that changes between two calls is not missed. A sandbox is not ready while it is being made.
 */
const ORDER = {
  containers: ['unknown', 'created', 'running', 'unknown', 'exited', 'unknown'],
  sandboxes: ['stopped', 'ready', 'stopped'],
} as const;

const HEX_DIGITS = Array.from({ length: 16 }, (_, digit) => digit.toString(16));
/** How containerd and CRI-O answer for the start of an ID that several sandboxes have, and that none has. */
const SEVERAL = /multiple IDs found/i;
const NONE = /find (sandbox|pod)/i;

const listed = { id: z.string().min(1), state: z.number(), annotations: z.record(z.string(), z.string()) };
const podMetadata = z.object({ name: z.string(), uid: z.string(), namespace: z.string() });
const sandbox = z.object({ ...listed, metadata: podMetadata });
const container = z.object({ ...listed, sandbox: z.string(), metadata: z.object({ name: z.string() }) });
const sandboxStatus = z.object({ status: sandbox });
const sandboxList = z.object({ items: z.array(sandbox) });
const containerList = z.object({ items: z.array(container) });

type Sandbox = z.infer<typeof sandbox>;
type Container = z.infer<typeof container>;
type Read = (method: string, request: object) => Promise<unknown>;

const isTooLarge = (error: unknown): boolean => error instanceof GrpcError && error.code === GRPC.resourceExhausted;

/** Only a reply that is too large leads to the narrower way. Any other failure fails the whole list. */
const orElse = <T>(wide: Promise<T>, narrow: () => Promise<T>): Promise<T> =>
  wide.catch((error: unknown) => {
    if (!isTooLarge(error)) throw error;
    return narrow();
  });

/** One list after the other. Of an item that is in several, the latest counts. */
async function inTurn<S, T extends { id: string }>(
  states: readonly S[],
  list: (state: S) => Promise<T[]>,
): Promise<T[]> {
  const found = new Map<string, T>();
  for (const state of states) for (const one of await list(state)) found.set(one.id, one);
  return [...found.values()];
}

/** Each list has all that existed for the whole time of its calls, or it throws. */
export class CriLists {
  readonly #read: Read;
  readonly #signal: AbortSignal;

  constructor(read: Read, signal: AbortSignal) {
    this.#read = read;
    this.#signal = signal;
  }

  /** Containers first: the sandbox of each is then sure to be listed, unless both have gone. */
  async all(): Promise<{ containers: Container[]; sandboxes: Sandbox[] }> {
    const containers = await orElse<Container[] | undefined>(this.#containersOf(), () => Promise.resolve(undefined));
    const sandboxes = await this.#allSandboxes();
    if (containers) return { containers, sandboxes };
    // A sandbox that is newer than its list is left out with its containers, as if the host had been read earlier.
    const each = await Promise.all(eachOf(sandboxes, this.#signal, ({ id }) => this.#containersOf(id)));
    return { containers: each.flat(), sandboxes };
  }

  /** Those of one sandbox, or all. */
  #containersOf(sandboxId?: string): Promise<Container[]> {
    const list = (state?: object): Promise<Container[]> =>
      this.#list('ListContainers', containerList, { state, sandbox: sandboxId });
    return orElse(list(), () => inTurn(ORDER.containers, (name) => list({ state: CONTAINER_STATES.indexOf(name) })));
  }

  #allSandboxes(): Promise<Sandbox[]> {
    const list = (state?: object): Promise<Sandbox[]> => this.#list('ListPodSandbox', sandboxList, { state });
    const byState = (): Promise<Sandbox[]> =>
      inTurn(ORDER.sandboxes, (name) => list({ state: SANDBOX_STATES.indexOf(name) }));
    return orElse(orElse(list(), byState), () => this.#sandboxesById());
  }

  /**
   * No filter divides the sandboxes of one state, unless their IDs are known. But the runtime tells whether none, one
   * or several IDs begin with some digits, so each start that several have is made longer until all are told apart.
   */
  async #sandboxesById(): Promise<Sandbox[]> {
    const found: Sandbox[] = [];
    for (let shared = ['']; shared.length > 0;) {
      const starts = shared.flatMap((start) => HEX_DIGITS.map((digit) => start + digit));
      const answers = await Promise.all(eachOf(starts, this.#signal, (start) => this.#sandboxAt(start)));
      found.push(...answers.filter((answer) => typeof answer === 'object'));
      shared = starts.filter((_, i) => answers[i] === 'several');
    }
    // So large a list has more sandboxes than there are digits. A runtime that shows fewer does not answer in this way.
    if (found.length <= HEX_DIGITS.length) throw new Error('its list of sandboxes is too large, and cannot be divided');
    return found;
  }

  async #sandboxAt(id: string): Promise<Sandbox | 'none' | 'several'> {
    try {
      return conform(sandboxStatus, await this.#read('PodSandboxStatus', { id })).status;
    } catch (error) {
      if (error instanceof GrpcError && SEVERAL.test(error.message)) return 'several';
      if (error instanceof GrpcError && error.code === GRPC.notFound && NONE.test(error.message)) return 'none';
      throw error;
    }
  }

  async #list<T extends { id: string }>(method: string, list: z.ZodType<{ items: T[] }>, filter: object): Promise<T[]> {
    this.#signal.throwIfAborted();
    const { items } = conform(list, await this.#read(method, { filter }));
    // containerd lists in another order each time, and the ledger would be written again for it in every pass.
    return items.sort((a, b) => (a.id < b.id ? -1 : 1));
  }
}
