// What `doctor` asks of the host itself.
import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import type { CniCache } from '../collector/cni-cache/cni-cache.ts';
import type { Lease } from '../collector/ipam/ipam.ts';
import { eachFirewall } from '../collector/iptables/firewalls.ts';
import { inSubnet } from '../host/address.ts';
import { unlessAbsent } from '../host/files.ts';
import type { Host } from '../host/host.ts';
import { walkProcesses } from '../host/processes.ts';
import { type Check, failed, ok, warning } from '../model/check.ts';
import { groupBy } from '../model/group.ts';
import type { Resource } from '../model/resource.ts';
import { counted } from '../model/text.ts';
import { messageOf } from '../model/verdict.ts';

const CAPABILITIES = { DAC_OVERRIDE: 1n, KILL: 5n, NET_ADMIN: 12n, SYS_PTRACE: 19n, SYS_ADMIN: 21n };
const PACKAGES = {
  'util-linux': ['flock', 'nsenter'],
  mount: ['mount', 'umount'],
  coreutils: ['cat', 'rm', 'rmdir'],
  findutils: ['xargs'],
};
const SAVED_RULES = [
  '/etc/iptables/rules.v4',
  '/etc/iptables/rules.v6',
  '/etc/iptables/iptables.rules',
  '/etc/iptables/ip6tables.rules',
  '/etc/iptables/rules-save',
  '/etc/sysconfig/iptables',
  '/etc/sysconfig/ip6tables',
  '/etc/sysconfig/nftables.conf',
  '/etc/nftables.conf',
];
const NEARLY_FULL = 0.8;

export function privileges(): Check {
  const effective = BigInt(`0x${/^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'utf8'))?.[1] ?? '0'}`);
  const missing = Object.entries(CAPABILITIES).flatMap(([name, bit]) =>
    (effective >> bit) & 1n ? [] : [`CAP_${name}`],
  );
  if (process.geteuid?.() !== 0) return failed('privileges', 'this is not root', 'Run allocgc with sudo.');
  if (missing.length === 0) return ok('privileges', 'root, with the capabilities that it needs');
  return failed(
    'privileges',
    `root lacks ${missing.join(', ')}`,
    'Make its container privileged, or lift the limit in its unit.',
  );
}

export function namespaces(): Check {
  try {
    return ok('namespaces', `those of PID 1, with ${walkProcesses().length} processes in sight`);
  } catch (error) {
    return failed(
      'namespaces',
      messageOf(error),
      'Run it on the host, or with hostPID and hostNetwork (--pid=host --network=host).',
    );
  }
}

export function tools(host: Host): Check[] {
  const lacking = Object.entries(PACKAGES).flatMap(([name, programs]) =>
    programs
      .filter((program) => !host.find(program))
      .map((program) => failed('tools', `${program} is not installed`, `Install ${name} on the host.`)),
  );
  if (!host.find('conntrack')) {
    lacking.push(
      warning(
        'tools',
        'conntrack is not installed, so UDP flows to a removed address last until they time out',
        'Install conntrack on the host.',
      ),
    );
  }
  return lacking.length > 0 ? lacking : [ok('tools', [...Object.values(PACKAGES).flat(), 'conntrack'].join(', '))];
}

export async function firewallBackends(host: Host, signal: AbortSignal): Promise<Check> {
  const remedy = 'Install iptables on the host.';
  try {
    const found = await eachFirewall(host, signal, (firewall) => firewall);
    const missing = found
      .flatMap(({ program }) => [`${program}-save`, `${program}-restore`])
      .find((name) => !host.find(name));
    if (missing) return failed('firewall', `${missing} is not installed, and its backend is in use`, remedy);
    return found.length > 0
      ? ok('firewall', found.map(({ name }) => name).join(', '))
      : warning('firewall', 'no iptables backend can be read', remedy);
  } catch (error) {
    return failed('firewall', messageOf(error), remedy);
  }
}

export function savedRules(host: Host): Check[] {
  const found = SAVED_RULES.flatMap((path) => {
    const text = unlessAbsent(() => readFileSync(host.at(host.resolve(path)), 'utf8')) ?? '';
    const { size } = new Set(text.replace(/^\s*#.*/gm, '').match(/CNI-(DN-)?[0-9a-f]{21,24}/g));
    const message = `${path} holds ${counted(size, 'CNI chain')} of workloads, whose dead rules come back at each boot`;
    return size > 0
      ? [warning('saved rules', message, `Delete the lines with CNI- from ${path}. The plugins make their rules anew.`)]
      : [];
  });
  return found.length > 0 ? found : [ok('saved rules', "no saved rule set has a workload's rules")];
}

/** A pool is taken to be the whole subnet that a bridge or a CNI result shows. An IPv6 one does not fill up. */
export function addressPools(resources: readonly Resource[], leaked: ReadonlySet<string>): Check[] {
  const subnets = [
    ...resources.flatMap((one) => (one as Partial<CniCache>).subnets ?? []),
    ...Object.values(networkInterfaces()).flatMap((all) => all?.flatMap(({ cidr }) => cidr ?? []) ?? []),
  ];
  const leases = resources.filter(
    (one): one is Lease => one.kind === 'ip-lease' && !(one as Lease).address.includes(':'),
  );
  return [...groupBy(leases, ({ network }) => [network])].flatMap(([network, taken]) => {
    const subnet = subnets.find((cidr) => inSubnet(taken[0]?.address ?? '', cidr));
    if (!subnet) return [];
    const size = 2 ** (32 - Number(subnet.split('/')[1])) - 3;
    const message = `network ${network} has leased ${taken.length} of ${size} addresses`;
    if (taken.length < size * NEARLY_FULL) return [ok('address pool', message)];
    const { length } = taken.filter(({ id }) => leaked.has(id));
    return [
      warning(
        'address pool',
        message,
        length > 0 ? `\`allocgc sweep\` frees the ${length} that leaks hold.` : 'Give the network a larger subnet.',
      ),
    ];
  });
}
