import { readdirSync, unlinkSync } from 'node:fs';
import { z } from 'zod';
import { canonicalAddress } from '../../host/address.ts';
import { readSmallFile, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import type { Collector } from '../../model/collector.ts';
import type { CachedResult, CniCache } from '../../model/kinds/network.ts';
import { eachOf } from '../batch.ts';

const RESULTS = '/var/lib/cni/results';
const MAX_CACHE_BYTES = 1024 * 1024;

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
      interfaces: z.array(z.object({ sandbox: z.string().optional() })).nullish(),
    })
    .nullish(),
});

const networkConfig = z.object({ plugins: z.array(z.object({ type: z.string(), backend: z.string().optional() })) });

function portmapIn(config: unknown, usual: () => string): string | undefined {
  if (typeof config !== 'string') return undefined;
  try {
    const { plugins } = networkConfig.parse(JSON.parse(Buffer.from(config, 'base64').toString()));
    const portmap = plugins.find(({ type }) => type === 'portmap');
    return portmap && (portmap.backend ?? usual());
  } catch {
    return undefined;
  }
}

/** The parts of a file's name can hold hyphens, so the content decides, and the name must agree with it. */
export function parseCache(name: string, text: string, usualBackend = () => 'iptables'): CachedResult | undefined {
  try {
    const { containerId, networkName, ifName, config, cniArgs, result } = cacheFile.parse(JSON.parse(text));
    if (name !== `${networkName}-${containerId}-${ifName}`) return undefined;
    const addresses = (result?.ips ?? []).flatMap(({ address }) => canonicalAddress(address.split('/')[0] ?? '') ?? []);
    const namespace = result?.interfaces
      ?.map(({ sandbox }) => /^(?:\/var)?\/run\/netns\/([^/]+)$/.exec(sandbox ?? '')?.[1])
      .find(Boolean);
    const argument = (wanted: string): string | undefined => cniArgs?.find(([key]) => key === wanted)?.[1];
    const uid = argument('K8S_POD_UID');
    const pod = uid ? { uid, name: argument('K8S_POD_NAME'), namespace: argument('K8S_POD_NAMESPACE') } : undefined;
    return {
      network: networkName,
      holder: containerId,
      addresses,
      subnets: result?.ips?.map(({ address }) => address),
      namespace,
      pod,
      portmap: pod && portmapIn(config, usualBackend),
    };
  } catch {
    return undefined;
  }
}

/** libcni's record of each successful ADD. */
export function cniCacheCollector(host: Host): Collector<CniCache> {
  return {
    name: 'the CNI cache',
    kinds: ['cni-cache'],
    list(context) {
      const directory = host.resolve(RESULTS);
      // portmap takes nftables only where there is no iptables.
      let backend: string | undefined;
      const usualBackend = (): string => (backend ??= host.find('iptables') ? 'iptables' : 'nftables');
      return (unlessAbsent(() => readdirSync(host.at(directory))) ?? []).flatMap((name) => {
        const id = `${directory}/${name}`;
        const text = unlessAbsent(() => readSmallFile(host.at(id), MAX_CACHE_BYTES));
        if (text === undefined) return [];
        const cached = text === null ? undefined : parseCache(name, text, usualBackend);
        if (cached) return { ...cached, kind: 'cni-cache', id, detail: `network ${cached.network}`, step: 'cni-cache' };
        context.note(`cannot understand the CNI cache file ${id}; it is left alone`);
        return [];
      });
    },
    remove: (batch, { signal }) => eachOf(batch, signal, ({ id }) => unlessAbsent(() => unlinkSync(host.at(id)))),
  };
}
