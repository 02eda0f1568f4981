import { readdirSync, unlinkSync } from 'node:fs';
import { posix } from 'node:path';
import { z } from 'zod';
import { canonicalAddress } from '../../host/address.ts';
import { readSmallFile, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import type { Collector, ReadContext } from '../../model/collector.ts';
import type { CachedResult, CniCache } from '../../model/kinds/network.ts';
import { SANDBOX_ID } from '../../model/kinds/runtime.ts';
import { UUID } from '../../model/owner.ts';
import { eachOf } from '../batch.ts';
import { poolsIn } from '../ipam/cni-config.ts';

/** libcni's default, and where cri-dockerd and Multus point it. */
const RESULTS = ['/var/lib/cni/results', '/var/lib/cni/cache/results', '/var/lib/cni/multus/results'];
/** These plugins call others, and keep the configuration that they passed on in a file named by the sandbox's ID. */
const META_PLUGINS = ['/var/lib/cni/flannel', '/var/lib/cni/multus'];
const OPENING = '{"kind":"cniCacheV1"';
const MAX_CACHE_BYTES = 1024 * 1024;
const FULL_ID = new RegExp(`-(${UUID}|[0-9a-f]{64})(?=-)`);

const cacheFile = z.object({
  kind: z.literal('cniCacheV1'),
  containerId: z.string(),
  networkName: z.string(),
  ifName: z.string(),
  config: z.unknown().optional(),
  cniArgs: z.array(z.array(z.string())).nullish(),
  result: z
    .object({
      ips: z.array(z.object({ address: z.string() })).nullish(),
      // Before version 0.3 of the specification, a result has these in place of `ips`.
      ip4: z.object({ ip: z.string() }).nullish(),
      ip6: z.object({ ip: z.string() }).nullish(),
      interfaces: z.array(z.object({ sandbox: z.string().optional() })).nullish(),
    })
    .nullish(),
});

const named = z.object({ name: z.string() });

// The plugins read the keys of their JSON without regard to case.
const PORTMAP = /"type"\s*:\s*"portmap"/i;
const MASQUERADE = /"ipMasq"\s*:\s*true/i;
const NFTABLES = /"(?:backend|ipMasqBackend)"\s*:\s*"nftables"/i;

/** The configuration is searched and not parsed, because a plugin such as flannel nests that of its delegate. */
function firewallIn(text: string, hasIptables: boolean): Pick<CachedResult, 'hasPortmap' | 'backend'> {
  const hasPortmap = PORTMAP.test(text);
  if (!hasPortmap && !MASQUERADE.test(text)) return {};
  if (NFTABLES.test(text)) return { hasPortmap, backend: 'nftables' };
  return { hasPortmap, backend: hasIptables ? undefined : 'unknown' };
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const poolsOf = (config: string): Pick<CachedResult, 'pools'> =>
  /datadir/i.test(config) ? { pools: poolsIn(jsonIn(config)) } : {};

/** libcni does not flush its file, so a power cut can leave only its start, with or without zeros in place of the rest. */
const beginsAsCache = (text: string): boolean => OPENING.startsWith(text.replaceAll('\0', '').slice(0, OPENING.length));

/** Only a name with exactly one full ID says whose the file is. With more than an interface after it, the ID is the network's. */
function namedBy(name: string): CachedResult | undefined {
  const [network, holder, ifName, ...more] = name.split(FULL_ID);
  const isLast = more.length === 0 && /^-[^]{1,15}$/.test(ifName ?? '');
  return network && holder && isLast ? { network, holder, addresses: [] } : undefined;
}

/** The parts of a file's name can hold hyphens, so the content decides, and the name must agree with it. */
export function parseCache(name: string, text: string, hasIptables = true): CachedResult | undefined {
  const json = jsonIn(text);
  if (json === undefined) return beginsAsCache(text) ? namedBy(name) : undefined;
  try {
    const { containerId, networkName, ifName, config, cniArgs, result } = cacheFile.parse(json);
    if (name !== `${networkName}-${containerId}-${ifName}`) return undefined;
    const subnets =
      result?.ips?.map(({ address }) => address) ?? [result?.ip4, result?.ip6].flatMap((one) => one?.ip ?? []);
    const addresses = subnets.flatMap((subnet) => canonicalAddress(subnet.split('/')[0] ?? '') ?? []);
    const namespace = result?.interfaces
      ?.map(({ sandbox }) => /\/(?:run|io\.containerd\.grpc\.v1\.cri)\/netns\/([^/]+)$/.exec(sandbox ?? '')?.[1])
      .find(Boolean);
    const argument = (wanted: string): string | undefined => cniArgs?.find(([key]) => key === wanted)?.[1];
    const uid = argument('K8S_POD_UID');
    const pod = uid ? { uid, name: argument('K8S_POD_NAME'), namespace: argument('K8S_POD_NAMESPACE') } : undefined;
    const configText = typeof config === 'string' ? Buffer.from(config, 'base64').toString() : '';
    return {
      network: networkName,
      holder: containerId,
      addresses,
      subnets,
      namespace,
      pod,
      ...poolsOf(configText),
      ...firewallIn(configText, hasIptables),
    };
  } catch {
    return undefined;
  }
}

/** The network is empty when the record names none: Multus's has several, and a crash may have cut it. */
export const parseMetaRecord = (holder: string, text: string): CachedResult => ({
  network: named.safeParse(jsonIn(text)).data?.name ?? '',
  holder,
  addresses: [],
  ...poolsOf(text),
});

/** libcni's record of each successful ADD, and the records that meta-plugins keep beside it. */
export function cniCacheCollector(host: Host): Collector<CniCache> {
  /** Each file is read in every pass, but parsed again only when it has changed. */
  let parsed = new Map<string, { readonly text: string; readonly cached: CachedResult | undefined }>();
  let hadIptables: boolean | undefined;
  const list = (context: ReadContext): CniCache[] => {
    const hasIptables = host.find('iptables') !== undefined;
    const before = hasIptables === hadIptables ? parsed : undefined;
    parsed = new Map();
    hadIptables = hasIptables;
    const recordsIn = (path: string): CniCache[] => {
      const [directory, isMeta] = [host.resolve(path), META_PLUGINS.includes(path)];
      const names = unlessAbsent(() => readdirSync(host.at(directory))) ?? [];
      return (isMeta ? names.filter((name) => SANDBOX_ID.test(name)) : names).flatMap((name) => {
        const id = `${directory}/${name}`;
        const parse = (text: string): CachedResult | undefined => {
          const last = before?.get(id);
          const read = isMeta ? parseMetaRecord : parseCache;
          const next = last?.text === text ? last : { text, cached: read(name, text, hasIptables) };
          parsed.set(id, next);
          return next.cached;
        };
        const text = unlessAbsent(() => readSmallFile(host.at(id), MAX_CACHE_BYTES));
        if (text === undefined) return [];
        const cached = text === null ? undefined : parse(text);
        const detail = isMeta ? `the record of ${posix.basename(path)}` : `network ${cached?.network ?? ''}`;
        if (cached) return { kind: 'cni-cache', id, detail, step: 'cni-cache', ...cached };
        context.note(`cannot understand the CNI cache file ${id}; it is left alone`);
        return [];
      });
    };
    return [...RESULTS, ...META_PLUGINS].flatMap(recordsIn);
  };
  return {
    name: 'the CNI cache',
    kinds: ['cni-cache'],
    list: (context) => context.once(list),
    remove: (batch, { signal }) => eachOf(batch, signal, ({ id }) => unlessAbsent(() => unlinkSync(host.at(id)))),
  };
}
