// Only a process can ask the kernel for its tables. These are the two ways to know without one that it has no rules of
// the plugins.
import { existsSync } from 'node:fs';
import { release } from 'node:os';
import { readText, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import type { CniCache, Lease } from '../../model/kinds/network.ts';

/** Every rule of the plugins needs one of these. iptables uses neither, on either backend. */
const MODULES = ['nft_nat', 'nft_masq'];
const LOADED = new RegExp(`^(${MODULES.join('|')}) `, 'm');
/** Someone may load saved rules at any time. */
const TRUSTED_MS = 10 * 60_000;

/** Returns a check that the kernel lacks the code for such rules. A kernel that has it built in never passes. */
export function modulesUnloaded(host: Host): () => boolean {
  const isModule = (name: string): boolean =>
    ['', '.xz', '.zst', '.gz'].some((ending) =>
      existsSync(host.at(host.resolve(`/lib/modules/${release()}/kernel/net/netfilter/${name}.ko${ending}`))),
    );
  let areModules: boolean | undefined;
  return () => {
    const loaded = (areModules ??= MODULES.every(isModule)) && unlessAbsent(() => readText(host.at('/proc/modules')));
    return loaded ? !LOADED.test(loaded) : false;
  };
}

/** Only a CNI ADD makes the tables. So once they were seen to be absent, they are absent until the next ADD. */
export class KnownAbsence {
  #seen?: { readonly results: ReadonlySet<string>; readonly at: number };

  /** @param caches the results that were listed before the tables were found absent */
  record(caches: readonly CniCache[]): void {
    this.#seen = { results: new Set(caches.map(keyOf)), at: performance.now() };
  }

  forget(): void {
    this.#seen = undefined;
  }

  holdsFor(leases: readonly Lease[], caches: readonly CniCache[]): boolean {
    const seen = this.#seen;
    if (!seen || performance.now() - seen.at > TRUSTED_MS) return false;
    // An ADD takes its lease first, and stores its result last. In between, it may write rules at any moment.
    const finished = new Set(caches.map(({ holder }) => holder));
    return (
      caches.every((cache) => seen.results.has(keyOf(cache))) &&
      leases.every(({ holder }) => !holder || finished.has(holder))
    );
  }
}

const keyOf = ({ id, addresses, backend }: CniCache): string => `${id} ${addresses.join()} ${backend ?? ''}`;
