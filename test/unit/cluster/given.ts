import { expect } from '@jest/globals';
import { Cluster, type ClusterSettings } from '../../sim/cluster/cluster.ts';
import type { Allocation } from '../../sim/cluster/servers.ts';
import { MINUTE } from '../given.ts';

export async function led(places: Partial<Allocation>[] = [{}], settings: Partial<ClusterSettings> = {}) {
  const cluster = new Cluster(1, settings);
  const all = places.map((place) => cluster.place(place));
  for (const slot of [0, 1]) cluster.start(slot);
  await cluster.time.run(5000);
  const { servers } = cluster;
  return {
    cluster,
    servers,
    all,
    first: all[0],
    end: (one: Allocation) => cluster.change(() => servers.update(one, { status: 'complete', exited: true })),
    purge: (...some: Allocation[]) => cluster.change(() => some.forEach((one) => servers.update(one, undefined))),
    /** Lets time go by, and returns what has been deleted so far. */
    async deleted(ms = 15 * MINUTE) {
      await cluster.time.run(ms);
      expect(cluster.violations).toEqual([]);
      const deeds = cluster.deletions.map(({ allocation, what }) => `${what} ${all.indexOf(allocation)}`);
      // A detach always fails, and is tried again.
      return deeds.filter((deed, i) => !deed.startsWith('claim') || deeds.indexOf(deed) === i);
    },
    async replaceLeader() {
      const slot = cluster.replicas.indexOf(cluster.leader!);
      cluster.leader!.crash();
      cluster.start(slot);
      await cluster.time.run(cluster.store.name === 'nomad' ? 40_000 : 25_000);
    },
  };
}

export const ledOn =
  (reports: ClusterSettings['reports']): typeof led =>
  (places, settings) =>
    led(places, { reports, ...settings });
