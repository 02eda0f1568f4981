import { readdirSync } from 'node:fs';
import { firewall } from '../lab/inventory.ts';
import { type LabHost, script } from '../lab/lab-host.ts';

export interface Network {
  id: string;
  addresses: string[];
  port: number;
}

export const NETWORKS = 'test/bench/inside/networks.ts';

/** What the portmap and bridge plugins write their rules with. The firewall plugin always uses iptables. */
export type Backend = 'iptables' | 'nftables';

/** The rules in the plugins' own nftables tables. */
export async function nativeRules(host: Pick<LabHost, 'run'>): Promise<{ comment?: string }[]> {
  const listed = (table: string) => host.run(['nft', '-j', 'list', 'table', ...table.split(' ')]);
  const tables = await Promise.all(['ip cni_hostport', 'inet cni_plugins_masquerade'].map(listed));
  return tables.flatMap((text) => JSON.parse(text).nftables.flatMap(({ rule }: { rule?: object }) => rule ?? []));
}

/** Throws unless the host has exactly so many networks' namespaces, leases, caches, jumps, chains and forward rules. */
export async function expectNetworks(host: LabHost, count: number, backend: Backend): Promise<void> {
  const files = (path: string, name = /./) => readdirSync(host.at(path)).filter((one) => name.test(one)).length;
  const rules = await firewall(host);
  const lines = (pattern: RegExp) => rules.filter((rule) => pattern.test(rule)).length / 2;
  const comments = backend === 'nftables' ? (await nativeRules(host)).map(({ comment = '' }) => comment) : undefined;
  const commented = (pattern: RegExp) => new Set(comments?.filter((comment) => pattern.test(comment))).size;
  const found = [
    files('/run/netns'),
    files('/var/lib/cni/networks/nomad', /^\d/),
    files('/var/lib/cni/results'),
    comments ? commented(/^[0-9a-f-]{36}$/) : lines(/-A (POSTROUTING|CNI-HOSTPORT-DNAT) .* id: /),
    comments ? commented(/, id: /) : lines(/:CNI-(DN-)?[0-9a-f]{21}/),
    lines(/-A CNI-FORWARD -[sd] /),
  ];
  if (found.some((n) => n !== count)) throw new Error(`expected ${count} of each part, and found ${found.join(', ')}`);
}

export async function makeNetworks(host: LabHost, count: number, backend: Backend = 'iptables'): Promise<Network[]> {
  const made = JSON.parse(await host.run(script(NETWORKS, 'add', backend, count)));
  await expectNetworks(host, count, backend);
  return made;
}
