import { setTimeout as sleep } from 'node:timers/promises';
import type { Exchange } from '../collector/exchange.ts';
import { Blind } from '../model/verdict.ts';

const TOO_MANY_REQUESTS = 429;
/** With `Retry-After` it asks for a wait. Without, it is an ordinary error. */
const UNAVAILABLE = 503;
/** Without `Retry-After`, the wait doubles with each refusal in a row. */
const BACKOFF_MS = { first: 1000, most: 60_000 };
/** A mistaken header must not blind an agent for days. */
const LONGEST_WAIT_MS = 3600_000;
/** A read waits this long for its turn. Kubernetes usually asks for one second. */
const PATIENCE_MS = 2000;
/** And up to this much longer, so that agents which were refused together do not return together. */
const SPREAD_MS = 500;

/** `Retry-After` is a number of seconds or a date. A date is read against the server's own clock. */
function retryAfterMs({ 'retry-after': header, date }: Exchange<unknown>['headers']): number | undefined {
  const text = String(header).trim();
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - (Date.parse(String(date)) || Date.now());
  return ms > 0 ? Math.min(ms, LONGEST_WAIT_MS) : undefined;
}

/** Keeps requests from a server that has asked for a wait, for as long as it asked. */
export class RateLimit {
  readonly #server: string;
  #until = 0;
  #status = TOO_MANY_REQUESTS;
  #backoffMs = BACKOFF_MS.first;

  /** @param server as a message names it */
  constructor(server: string) {
    this.#server = server;
  }

  /** Waits if the wait is short, and tries once more after a refusal. Otherwise as `write`. */
  async read<T extends Exchange<unknown>>(send: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const reply = this.#leftMs > 0 ? undefined : await this.#attempt(send);
    if (reply) return reply;
    if (this.#leftMs <= PATIENCE_MS) await sleep(this.#leftMs + 5 + SPREAD_MS * Math.random(), undefined, { signal });
    return this.write(send);
  }

  /** Throws Blind while the server wants no requests. A write never waits: the answer that allowed it would grow old. */
  async write<T extends Exchange<unknown>>(send: () => Promise<T>): Promise<T> {
    const reply = this.#leftMs > 0 ? undefined : await this.#attempt(send);
    if (reply) return reply;
    const wait = `allocgc will send it none for the next ${Math.ceil(this.#leftMs / 1000)}s`;
    const state = this.#status === UNAVAILABLE ? 'is unavailable' : 'is getting too many requests';
    throw new Blind('RateLimited', `${this.#server} ${state} (status ${this.#status}). ${wait}.`);
  }

  /** Takes note of a reply, and returns whether it asks for a wait. */
  note({ status, headers }: Exchange<unknown>): boolean {
    const isWaiting = this.#leftMs > 0;
    const askedMs = retryAfterMs(headers);
    if (status !== TOO_MANY_REQUESTS && (status !== UNAVAILABLE || askedMs === undefined)) {
      if (!isWaiting) this.#backoffMs = BACKOFF_MS.first;
      return false;
    }
    // Requests that were sent together count as one refusal.
    const waitMs = askedMs ?? (isWaiting ? 0 : this.#backoffMs);
    if (!isWaiting) this.#backoffMs = Math.min(BACKOFF_MS.most, this.#backoffMs * 2);
    this.#until = Math.max(this.#until, performance.now() + waitMs);
    this.#status = status;
    return true;
  }

  get #leftMs(): number {
    return Math.max(0, this.#until - performance.now());
  }

  /** Undefined after a refusal. */
  async #attempt<T extends Exchange<unknown>>(send: () => Promise<T>): Promise<T | undefined> {
    const reply = await send();
    return this.note(reply) ? undefined : reply;
  }
}
