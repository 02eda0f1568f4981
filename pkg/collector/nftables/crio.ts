// Where it finds nft, CRI-O keeps host ports as elements of two maps and a set. Each has a hash of the sandbox's ID.
import { existsSync } from 'node:fs';
import { z } from 'zod';
import { canonicalAddress } from '../../host/address.ts';
import type { Host } from '../../host/host.ts';
import type { Removal } from '../../model/collector.ts';
import { groupBy } from '../../model/group.ts';
import type { NativeElement, NativeRuleSet, NativeTable } from '../../model/kinds/network.ts';
import { addressesOf } from '../../model/resource.ts';
import { counted } from '../../model/text.ts';
import { addressUse } from '../../model/use.ts';
import { guardOf } from '../batch.ts';
import { forgetFlows } from '../iptables/conntrack.ts';
import { parseBody } from '../shape.ts';
import { listTable, transact } from './tables.ts';

const TABLES: readonly NativeTable[] = ['ip', 'ip6'].map((family) => ({ family, table: 'crio-hostports' }));
const HASH = /^[A-Z2-7]{16}$/;
const HAIRPINS = 'hairpins';
/** Without /etc/protocols, nft shows a number. */
const PROTOCOLS = new Map(Object.entries({ 6: 'tcp', 17: 'udp', 132: 'sctp' }));
/** An element as its map's name, its key and its value. */
const SHAPES = [
  /^hostports (?<protocol>\w+) (?<port>\d+) : (?<address>\S+) \d+$/,
  /^hostipports (?<host>\S+) (?<protocol>\w+) (?<port>\d+) : (?<address>\S+) \d+$/,
  /^hairpins (?<address>\S+) \k<address>$/,
];

const collection = z.object({ name: z.string(), elem: z.array(z.unknown()).default([]) }).optional();
const listing = z.object({ nftables: z.array(z.object({ map: collection, set: collection })) });
const commented = z.object({ elem: z.object({ val: z.unknown(), comment: z.string().regex(HASH) }) });
const parts = z.object({ concat: z.array(z.union([z.string(), z.number()])) });

/** Undefined for an element of a shape that is not CRI-O's. */
function elementOf(name: string, key: unknown, value: unknown): NativeElement | undefined {
  const [keys, values] = [key, value].map((one) => parts.safeParse(one).data?.concat);
  const text = [name, ...(keys ?? []), ...(value === undefined ? [] : [':', ...(values ?? [])])].join(' ');
  const found = SHAPES.map((shape) => shape.exec(text)?.groups).find(Boolean) ?? {};
  const { port, protocol = '', host = '' } = found;
  const address = canonicalAddress(found.address ?? '');
  if (!keys || !address || (host && !canonicalAddress(host))) return undefined;
  const forwards = port
    ? { port: Number(port), protocol: PROTOCOLS.get(protocol) ?? protocol, address: canonicalAddress(host) }
    : undefined;
  return { name, key: keys, text, address, forwards };
}

/** Safety rule 8: an element without such a hash is not CRI-O's, and belongs to no set. */
export function findElementSets(place: NativeTable, text: string): NativeRuleSet[] {
  const listed = parseBody(listing, text, 'the output of nft')
    .nftables.flatMap(({ map, set }) => map ?? set ?? [])
    .flatMap(({ name, elem }) =>
      elem.flatMap((one) => {
        const [key, value] = Array.isArray(one) ? (one as unknown[]) : [one];
        const { val, comment } = commented.safeParse(key).data?.elem ?? {};
        return comment ? { hash: comment, element: elementOf(name, val, value) } : [];
      }),
    );
  return [...groupBy(listed, ({ hash }) => [hash])].map(([hash, all]) => {
    const elements = all.flatMap(({ element }) => element ?? []);
    const ports = elements.flatMap(({ forwards }) => forwards ?? []);
    const addresses = [...new Set(elements.map(({ address }) => address))];
    const odd = `cannot understand an element with the comment ${hash} in table ${place.family} ${place.table}. Check it, and delete it yourself`;
    return {
      kind: 'nftables',
      id: `${place.family}/${place.table}/${hash}`,
      detail: counted(all.length, 'element') + [...new Set(ports.map(({ port }) => `, port ${port}`))].join(''),
      step: 'rules',
      ports,
      place,
      tie: { by: 'sandbox', hash },
      rules: [],
      elements,
      addresses,
      // Safety rule 3: when the address's next holder needs the same element, it gets this one, with the old comment.
      vetoedBy: addresses.map(addressUse),
      unreadable: elements.length < all.length ? odd : undefined,
    };
  });
}

/** CRI-O's directory lasts until the next boot, as its tables do. */
export const hasRunCrio = (host: Host): boolean => existsSync(host.at('/run/crio'));

export async function readElementSets(host: Host, signal: AbortSignal): Promise<NativeRuleSet[]> {
  const found = TABLES.map(async (place) => {
    const text = await listTable(host, place, signal);
    return text === undefined ? [] : findElementSets(place, text);
  });
  return (await Promise.all(found)).flat();
}

/** The hairpin element goes last: after a crash it still names the address whose flows are to be deleted. */
export async function eraseElements(host: Host, sets: readonly NativeRuleSet[], removal: Removal): Promise<void> {
  // Safety rule 8: a deletion names only a key, so a new listing must show that the key is still this sandbox's.
  const remove = async (some: readonly NativeRuleSet[], isLast: boolean, signal: AbortSignal): Promise<void> => {
    const fresh = new Map((await readElementSets(host, signal)).map(({ id, elements }) => [id, elements]));
    const changes = some.map(({ id, place, elements = [] }) =>
      (fresh.get(id) ?? [])
        .filter(({ name, text }) => (name === HAIRPINS) === isLast && elements.some((one) => one.text === text))
        .map(({ name, key }) => ({ delete: { element: { ...place, name, elem: [{ concat: key }] } } })),
    );
    await transact(host, changes, signal);
  };
  const removeAll = (isLast: boolean): Promise<unknown> =>
    Promise.all(
      guardOf(removal)(sets, addressesOf, (some, signal) => {
        const done = remove(some, isLast, signal);
        return some.map(() => done);
      }),
    );

  await removeAll(false);
  const dead = sets.flatMap((set) => set.addresses.filter((address) => !removal.isShared(set, addressUse(address))));
  await forgetFlows(host, 'ipv4', new Set(dead.filter((address) => !address.includes(':'))), removal);
  await forgetFlows(host, 'ipv6', new Set(dead.filter((address) => address.includes(':'))), removal);
  await removeAll(true);
}
