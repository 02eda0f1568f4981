import { readdirSync, unlinkSync } from 'node:fs';
import { posix } from 'node:path';
import { canonicalAddress } from '../../host/address.ts';
import { readSmallFile, subdirectories, unlessAbsent } from '../../host/files.ts';
import { flock } from '../../host/flock.ts';
import type { Host } from '../../host/host.ts';
import type { Collector, Observation, Release } from '../../model/collector.ts';
import { addressUse, type Resource } from '../../model/resource.ts';
import { eachOf, listing } from '../batch.ts';

/** host-local's default, and where Nomad puts its own network from 1.9.4. */
const LEASE_ROOTS = ['/var/lib/cni/networks', '/var/run/cni'];
const MAX_LEASE_BYTES = 4096;
const LOCK_WAIT_S = 5;

export interface Lease extends Resource {
  readonly network: string;
  readonly address: string;
  /** The CNI container ID. Empty for an empty file; undefined for one that cannot be understood. */
  readonly holder: string | undefined;
}

/** A container ID and, in all but old files, a second line with the interface. */
export function parseLease(text: string): string | undefined {
  return text.trim() === '' ? '' : /^([a-zA-Z0-9][\w.-]*)(?:\r?\n[^\s/]{1,15})?$/.exec(text.trim())?.[1];
}

function leaseOf(path: string, address: string, holder: string | undefined): Lease {
  const network = posix.basename(posix.dirname(path));
  const uses = [addressUse(address)];
  const detail = `${address} in network ${network}`;
  return { kind: 'ip-lease', id: path, detail, step: 'lease', uses, vetoedBy: uses, network, address, holder };
}

/** host-local's leases: one file for each address. */
export function ipamCollector(host: Host): Collector<Lease> {
  const networks = (): string[] =>
    [...new Set(LEASE_ROOTS.map((root) => host.resolve(root)))].flatMap((root) =>
      subdirectories(host.at(root)).map((name) => `${root}/${name}`),
    );
  const namesIn = (network: string): string[] => unlessAbsent(() => readdirSync(host.at(network))) ?? [];

  /** Null when the file is gone. */
  const holderAt = (path: string): string | undefined | null => {
    const text = unlessAbsent(() => readSmallFile(host.at(path), MAX_LEASE_BYTES));
    if (text === undefined) return null;
    return text === null ? undefined : parseLease(text);
  };

  const leasesIn = (network: string, observation: Observation): Lease[] =>
    namesIn(network).flatMap((name) => {
      const path = `${network}/${name}`;
      const address = canonicalAddress(name);
      const holder = address ? holderAt(path) : null;
      if (!address || holder === null) return [];
      if (holder === undefined) observation.note(`cannot understand the lease ${path}; its address counts as in use`);
      return [leaseOf(path, address, holder)];
    });

  return {
    name: 'address leases',
    kinds: ['ip-lease'],
    list: (observation) => listing(() => networks().flatMap((network) => leasesIn(network, observation))),

    remove: (batch, { signal }) =>
      eachOf(batch, signal, ({ id, holder }) => {
        if (holderAt(id) === holder) unlessAbsent(() => unlinkSync(host.at(id)));
      }),

    // Safety rule 3: while these locks are held, no CNI ADD can be given an address.
    guard: {
      step: 'lease',
      async acquire(signal) {
        const held: Release[] = [];
        const release = (): void => held.forEach((unlock) => unlock());
        const isPool = (network: string): boolean =>
          namesIn(network).some((name) => name === 'lock' || canonicalAddress(name));
        try {
          for (const network of networks().filter(isPool).sort()) {
            held.push(await flock(host, `${network}/lock`, LOCK_WAIT_S, signal));
          }
          return release;
        } catch (error) {
          release();
          throw error;
        }
      },
    },
  };
}
