import { cniCacheCollector } from '../collector/cni-cache/cni-cache.ts';
import { ipamCollector } from '../collector/ipam/ipam.ts';
import { nftablesCollector } from '../collector/nftables/nftables.ts';
import type { Host } from '../host/host.ts';
import { type Check, failed, ok } from '../model/check.ts';
import type { ReadContext } from '../model/collector.ts';
import { counted } from '../model/text.ts';

/** Says nothing on a host whose CNI plugins do not use nftables. The check of the listings reports an nft that fails. */
export async function nftablesChecks(host: Host, signal: AbortSignal): Promise<Check[]> {
  const collector = nftablesCollector(host, { leases: ipamCollector(host), caches: cniCacheCollector(host) });
  const context: ReadContext = { signal, note: () => undefined, once: (read) => read(context) };
  const sets = await Promise.resolve(collector.list(context)).catch(() => []);
  const unread = sets.filter(({ place }) => !place);
  if (unread[0]) {
    const message = `${counted(unread.length, 'workload')} may have nftables rules that cannot be read: ${unread[0].detail}`;
    const remedy =
      'Install nftables 1.0.1 or later on the host. Until then, these workloads keep their leases when they leak.';
    return [failed('nftables', message, remedy)];
  }
  const tables = new Set(sets.flatMap(({ place }) => (place ? `${place.family} ${place.table}` : [])));
  return tables.size > 0 ? [ok('nftables', [...tables].join(', '))] : [];
}
