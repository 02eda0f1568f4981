import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { posix } from 'node:path';
import { unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { type MountEntry, mountTable, readMountTable } from '../../host/mounts.ts';
import { walkProcesses } from '../../host/processes.ts';
import type { Collector } from '../../model/collector.ts';
import { groupBy } from '../../model/group.ts';
import type { Namespace } from '../../model/kinds/network.ts';
import { addressUse } from '../../model/use.ts';
import { messageOf } from '../../model/verdict.ts';
import { eachBatchOf } from '../batch.ts';
import { addressesAt, addressesThrough, addressTables, isProbe } from './addresses.ts';

const NAMED = '/var/run/netns';
/** With containerd's `netns_mounts_under_state_dir`. */
const OF_CONTAINERD = /\/io\.containerd\.grpc\.v1\.cri\/netns\/[^/]+$/;
/** With fewer namespaces, the time of their unmounts does not matter. */
const MANY = 50;

type Mounted = readonly [inode: string, mount: MountEntry];

/** The addresses in mounted namespaces, by inode. When a batch fails, each half is tried: one may just have gone. */
async function probe(host: Host, mounted: readonly Mounted[], signal: AbortSignal): Promise<[string, string[]][]> {
  const read = async (some: readonly Mounted[]): Promise<[string, string[]][]> => {
    try {
      const points = some.map(([, { point }]) => point);
      const held = await addressesAt(host.in(some[0]?.[1].namespace), points, signal);
      return some.map(([inode], i) => [inode, held[i] ?? []]);
    } catch (error) {
      const half = Math.floor(some.length / 2);
      if (half > 0) return [...(await read(some.slice(0, half))), ...(await read(some.slice(half)))];
      if (readMountTable().some(({ root }) => root === some[0]?.[0])) throw error;
      return [];
    }
  };
  const groups = [...groupBy(mounted, ([, { namespace }]) => [namespace]).values()];
  return (await Promise.all(groups.map((group) => eachBatchOf(group, signal, read)))).flat(2);
}

/** Every network namespace but the host's, found through processes and mounts, with the addresses that it holds. */
export function netnsCollector(host: Host): Collector<Namespace> {
  return {
    name: 'network namespaces',
    kinds: ['netns'],

    async list(context) {
      const all = context.once(walkProcesses);
      const own = readlinkSync('/proc/self/ns/net');
      const occupied = groupBy(all, (one) => (one.netns === own || isProbe(one, all) ? [] : [one.netns]));
      const mounts = mountTable(context).filter(({ type, root }) => type === 'nsfs' && root.startsWith('net:'));
      const inodeAt = new Map(mounts.map(({ point, root }) => [point, root]));
      const mountOf = new Map(mounts.map((mount) => [mount.root, mount]));

      const tables = addressTables();
      const addresses = new Map(
        [...occupied].map(([inode, processes]) => [inode, addressesThrough(processes, tables)]),
      );
      // Entering every empty namespace again takes seconds. Its processes, above, are always read again.
      const known =
        context.recheck?.earlier.of<Namespace>(this) ?? context.leaving?.filter((one) => one.kind === 'netns');
      for (const { id, inode = '', addresses: held } of known ?? []) {
        if (held.length > 0 && inodeAt.get(id) === inode && !addresses.get(inode)) addresses.set(inode, [...held]);
      }
      const empty = [...mountOf].filter(([inode]) => inode !== own && !addresses.get(inode));
      for (const [inode, held] of await probe(host, empty, context.signal)) addresses.set(inode, held);

      const directory = host.resolve(NAMED);
      const names = (unlessAbsent(() => readdirSync(host.at(directory), { withFileTypes: true })) ?? [])
        .filter((entry) => entry.isFile())
        .map(({ name }) => ({ id: `${directory}/${name}`, name, inode: inodeAt.get(`${directory}/${name}`) }));
      for (const [id, inode] of inodeAt)
        if (OF_CONTAINERD.test(id)) names.push({ id, name: posix.basename(id), inode });
      const named = new Set(names.map(({ inode }) => inode));
      const unnamed = [...new Set([...occupied.keys(), ...mountOf.keys()])].filter((inode) => !named.has(inode));
      const uts = new Set(mountTable(context).map(({ point }) => /\/run\/utsns\/([^/]+)$/.exec(point)?.[1]));
      const found = [
        ...names.map((one) => (uts.has(one.name) ? { ...one, ofCrio: true } : one)),
        ...unnamed.map((inode) => ({ id: inode, inode })),
      ];
      return found.map((facts): Namespace => {
        const { inode = '' } = facts;
        const [held, processes] = [addresses.get(inode) ?? [], occupied.get(inode) ?? []];
        const detail = inode ? [inode, ...held].join(' ') : 'not mounted';
        return {
          kind: 'netns',
          step: 'netns',
          detail,
          addresses: held,
          processes,
          uses: held.map(addressUse),
          ...facts,
        };
      });
    },

    // The host's own rm, because a copy of the mount in our mount namespace would keep us from unlinking the file.
    remove(batch, { signal }) {
      // Both go on after a failure. They run where the mount is, so the file under a mount that stayed cannot be unlinked.
      const removeIn = async (place: Host, some: readonly Namespace[]): Promise<string | undefined> => {
        const attempt = async (program: string, flag: string, paths: string[]): Promise<string | undefined> =>
          paths.length === 0
            ? undefined
            : place.run(program, [flag, '--', ...paths], { signal }).then(() => undefined, messageOf);
        const mounted = some.flatMap(({ id, inode }) => (inode ? id : []));
        // util-linux reads the whole mount table again for each file. BusyBox makes the same plain unmounts, and reads it once.
        const isDone =
          mounted.length >= MANY && place.find('busybox') && !(await attempt('busybox', 'umount', mounted));
        const unmounting = isDone ? undefined : await attempt('umount', '--no-canonicalize', mounted);
        const unlinking = await attempt(
          'rm',
          '--force',
          some.map(({ id }) => id),
        );
        return unmounting ?? unlinking;
      };
      const removeAll = async (): Promise<string | undefined> => {
        const namespaceAt = new Map(readMountTable().map(({ point, namespace }) => [point, namespace]));
        const groups = [...groupBy(batch, ({ id }) => [namespaceAt.get(id)])].map(([namespace, group]) =>
          eachBatchOf(group, signal, (some) => removeIn(host.in(namespace), some)),
        );
        return (await Promise.all(groups)).flat().find(Boolean);
      };
      const complaint = removeAll().catch(messageOf);
      return batch.map(async ({ id }) => {
        const why = await complaint;
        if (why !== undefined && existsSync(host.at(id))) throw new Error(why);
      });
    },
  };
}
