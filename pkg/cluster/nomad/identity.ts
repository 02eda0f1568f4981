// Which cluster answers, and whether it has lost state.
import { NomadApi, type Transport } from '../../source/nomad/api.ts';
import { compareKeys, signingKeys } from '../../source/nomad/identity.ts';

export interface Identity {
  readonly region: string;
  /** The IDs of the cluster's signing keys. */
  readonly keys: readonly string[];
}

export async function identityOf(servers: Transport, signal: AbortSignal): Promise<Identity> {
  const [region, keys] = await Promise.all([new NomadApi(servers, signal).region(), signingKeys(servers, signal)]);
  return { region, keys };
}

export const isSameCluster = (a: Identity, b: Identity): boolean =>
  a.region === b.region && (compareKeys(a.keys, b.keys) === 'same' || a.keys.length + b.keys.length === 0);

export interface Position extends Identity {
  /** The index of the last change to any allocation. */
  readonly index: number;
  readonly serverTimeMs: number;
}

/**
 * Notices that the index has gone back. A process keeps one for all its terms: a restore may end a pass or a term before
 * the ledger is written, and it takes a ledger in Nomad's variables back too.
 */
export class IndexWatch {
  /** By the servers' clock. */
  rewoundAt: number | undefined;
  #last: Position | undefined;

  /** A slow reply may have an older index than a later one, so it is compared with what was known before its request. */
  async check<T extends Position>(ask: () => Promise<T>): Promise<T> {
    const before = this.#last;
    const now = (this.#last = await ask());
    if (before && isSameCluster(before, now) && now.index < before.index) this.rewoundAt = now.serverTimeMs;
    return now;
  }
}
