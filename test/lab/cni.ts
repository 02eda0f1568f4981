import { randomUUID } from 'node:crypto';
import type { Spec } from './jobs.ts';
import type { LabHost } from './lab-host.ts';
import { STACK, TODAYS_CNI } from './stack.ts';

type Runner = Pick<LabHost, 'run' | 'write'> & Partial<Pick<LabHost, 'nomadCniDir'>>;
type Result = { ips: { address: string }[] };

export interface Network {
  name?: string;
  bridge?: string;
  subnets?: string[];
  dataDir?: string;
  range?: { rangeStart: string; rangeEnd: string };
  /** Takes today's plugins on any stack, with their nftables backends. */
  nftables?: boolean;
  /** Makes the firewall plugin use firewalld. */
  firewalld?: boolean;
}

/** What Nomad builds in memory for bridge mode, with room to vary it. */
export function pluginsOf(network: Network): Spec[] {
  const { bridge = 'nomad', subnets = ['172.26.64.0/20'], dataDir, range, nftables, firewalld } = network;
  const backend = nftables ? 'nftables' : undefined;
  const ranges = subnets.map((subnet) => [{ subnet, ...range }]);
  const routes = subnets.map((subnet) => ({ dst: subnet.includes(':') ? '::/0' : '0.0.0.0/0' }));
  return [
    {
      type: 'bridge',
      bridge,
      isGateway: true,
      ipMasq: true,
      ipMasqBackend: backend,
      ipam: { type: 'host-local', ranges, routes, dataDir },
    },
    { type: 'firewall', backend: firewalld ? 'firewalld' : 'iptables', iptablesAdminChainName: 'NOMAD-ADMIN' },
    { type: 'portmap', backend, capabilities: { portMappings: true }, snat: true },
  ];
}

export interface Attachment extends Network {
  id?: string;
  ports?: { hostPort: number; protocol?: string; hostIP?: string }[];
  /** Asks host-local for this address. */
  address?: string;
}

/** Makes a namespace and runs the real plugins' ADD on it, as a runtime would. With a new ID, that is a leak. */
export async function attach(host: Runner, attachment: Attachment = {}): Promise<{ id: string; addresses: string[] }> {
  const { id = randomUUID(), name = 'nomad' } = attachment;
  const dataDir = name === 'nomad' ? host.nomadCniDir : undefined;
  await host.run(['ip', 'netns', 'add', id]);
  let result: Result | undefined;
  const plugins = pluginsOf({ dataDir, ...attachment });
  for (const plugin of plugins) {
    result = JSON.parse(await call(host, 'ADD', plugin, { ...attachment, id }, result));
  }
  const config = btoa(JSON.stringify({ name, plugins }));
  const cache = { kind: 'cniCacheV1', containerId: id, ifName: 'eth0', networkName: name, config, result };
  host.write(`/var/lib/cni/results/${name}-${id}-eth0`, JSON.stringify(cache));
  return { id, addresses: result!.ips.map((ip) => ip.address.split('/')[0]) };
}

export function call(host: Runner, command: 'ADD' | 'DEL', plugin: Spec, attachment: Attachment, prevResult?: Result) {
  const { id, name = 'nomad', ports = [], address } = attachment;
  const programs = attachment.nftables ? TODAYS_CNI : STACK.cni;
  const env = {
    CNI_COMMAND: command,
    CNI_CONTAINERID: id,
    CNI_NETNS: `/var/run/netns/${id}`,
    CNI_IFNAME: 'eth0',
    CNI_PATH: programs,
    CNI_ARGS: address && `IgnoreUnknown=1;IP=${address}`,
  };
  const runtimeConfig = { portMappings: ports.map((port) => ({ containerPort: 80, protocol: 'tcp', ...port })) };
  const input = JSON.stringify({ ...plugin, cniVersion: '0.4.0', name, runtimeConfig, prevResult });
  return host.run([`${programs}/${plugin.type}`], { env, input });
}
