import { readdirSync, unlinkSync } from 'node:fs';
import { posix } from 'node:path';
import { canonicalAddress } from '../../host/address.ts';
import { readSmallFile, subdirectories, unlessAbsent } from '../../host/files.ts';
import { flock, LockBusy } from '../../host/flock.ts';
import type { Host } from '../../host/host.ts';
import type { Collector, ReadContext, Release } from '../../model/collector.ts';
import type { Lease } from '../../model/kinds/network.ts';
import { addressesOf } from '../../model/resource.ts';
import { addressUse } from '../../model/use.ts';
import { eachOf, guardOf } from '../batch.ts';

/** host-local's default, where Nomad puts its own network from 1.9.4, and kind's. */
const LEASE_ROOTS = ['/var/lib/cni/networks', '/var/run/cni', '/run/cni-ipam-state'];
const MAX_LEASE_BYTES = 4096;
/** No lock is held while we wait for the first pool. While we wait for the others, CNI waits for us. */
const LOCK_WAIT_S = { first: 5, others: 0.1 };

/**
 * A container ID and, in all but old files, a second line with the interface. host-local does not flush the file, so
 * a power cut can leave it empty or cut, with or without zeros in place of the rest.
 */
export function parseLease(text: string): string | undefined {
  const written = text.replace(/\0+$/, '').trim();
  return written && /^([a-zA-Z0-9][\w.-]*)(?:\r?\n[^\t-\r /]{1,15})?$/.exec(written)?.[1];
}

function leaseOf(path: string, address: string, holder: string | undefined): Lease {
  const network = posix.basename(posix.dirname(path));
  const uses = [addressUse(address)];
  const detail = `${address} in network ${network}`;
  return { kind: 'ip-lease', id: path, detail, step: 'lease', uses, vetoedBy: uses, network, address, holder };
}

/** The directory of each network in the usual places. */
export const networksOn = (host: Host): string[] =>
  [...new Set(LEASE_ROOTS.map((root) => host.resolve(root)))].flatMap((root) =>
    subdirectories(host.at(root)).map((name) => `${root}/${name}`),
  );

/** Gives the directories of networks that keep their leases elsewhere. They need not exist. */
export type FindPools = (context: ReadContext) => Promise<readonly string[]>;

/** host-local's leases: one file for each address. */
export function ipamCollector(host: Host, findPools?: FindPools): Collector<Lease> {
  /** A pool is remembered, because its leases may outlast the last file that names it. */
  const configured = new Set<string>();
  const networks = (): string[] => [
    ...new Set([...networksOn(host), ...[...configured].map((path) => host.resolve(path))]),
  ];
  const namesIn = (network: string): string[] => unlessAbsent(() => readdirSync(host.at(network))) ?? [];

  /** Null when the file is gone. */
  const holderAt = (path: string): string | undefined | null => {
    const text = unlessAbsent(() => readSmallFile(host.at(path), MAX_LEASE_BYTES));
    if (text === undefined) return null;
    return text === null ? undefined : parseLease(text);
  };

  const leasesIn = (network: string, context: ReadContext): Lease[] =>
    namesIn(network).flatMap((name) => {
      const path = `${network}/${name}`;
      const address = canonicalAddress(name);
      if (!address || context.recheck?.addresses.has(address) === false) return [];
      const holder = holderAt(path);
      if (holder === null) return [];
      if (holder === undefined) context.note(`cannot understand the lease ${path}; its address counts as in use`);
      return [leaseOf(path, address, holder)];
    });

  const listKnown = (context: ReadContext): Lease[] => networks().flatMap((network) => leasesIn(network, context));

  const list = (context: ReadContext): Lease[] | Promise<Lease[]> =>
    !findPools || context.recheck
      ? listKnown(context)
      : findPools(context).then((pools) => {
          for (const pool of pools) configured.add(pool);
          return listKnown(context);
        });

  const isPool = (network: string): boolean =>
    namesIn(network).some((name) => name === 'lock' || canonicalAddress(name));

  /** When a later pool is busy, releases all locks and starts again with that pool. */
  const lockAll = async (pools: readonly string[], signal: AbortSignal, onHeld?: () => void): Promise<Release> => {
    const held: Release[] = [];
    const release = (): void => held.forEach((unlock) => unlock());
    for (const pool of pools) {
      const isFirst = held.length === 0;
      try {
        held.push(await flock(host, `${pool}/lock`, isFirst ? LOCK_WAIT_S.first : LOCK_WAIT_S.others, signal));
      } catch (error) {
        release();
        if (isFirst || !(error instanceof LockBusy)) throw error;
        return lockAll([pool, ...pools.filter((other) => other !== pool)], signal, onHeld);
      }
      if (isFirst) onHeld?.();
    }
    return release;
  };

  return {
    name: 'address leases',
    kinds: ['ip-lease'],
    list: (context) => context.once(list),

    remove: (batch, removal) =>
      guardOf(removal)(batch, addressesOf, (some, signal) =>
        eachOf(some, signal, ({ id, holder }) => {
          if (holderAt(id) === holder) unlessAbsent(() => unlinkSync(host.at(id)));
        }),
      ),

    guard: {
      step: 'lease',
      acquire: async (signal, onHeld) => lockAll(networks().filter(isPool), signal, onHeld),
    },
  };
}
