import { readdirSync } from 'node:fs';
import { firewall } from '../lab/inventory.ts';
import { type LabHost, script } from '../lab/lab-host.ts';

export interface Network {
  id: string;
  addresses: string[];
  port: number;
}

export const NETWORKS = 'test/bench/inside/networks.ts';

/** Throws unless the host has exactly so many networks' namespaces, leases, caches, jumps, chains and forward rules. */
export async function expectNetworks(host: LabHost, count: number): Promise<void> {
  const files = (path: string, name = /./) => readdirSync(host.at(path)).filter((one) => name.test(one)).length;
  const rules = await firewall(host);
  const lines = (pattern: RegExp) => rules.filter((rule) => pattern.test(rule)).length / 2;
  const found = [
    files('/run/netns'),
    files('/var/lib/cni/networks/nomad', /^\d/),
    files('/var/lib/cni/results'),
    lines(/-A (POSTROUTING|CNI-HOSTPORT-DNAT) .* id: /),
    lines(/:CNI-(DN-)?[0-9a-f]{21}/),
    lines(/-A CNI-FORWARD -[sd] /),
  ];
  if (found.some((n) => n !== count)) throw new Error(`expected ${count} of each part, and found ${found.join(', ')}`);
}

export async function makeNetworks(host: LabHost, count: number): Promise<Network[]> {
  const made = JSON.parse(await host.run(script(NETWORKS, 'add', count)));
  await expectNetworks(host, count);
  return made;
}
