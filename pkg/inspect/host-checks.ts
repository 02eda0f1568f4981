// The checks that `doctor` makes on the host itself.
import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { posix } from 'node:path';
import { eachFirewall, toolOf } from '../collector/iptables/firewalls.ts';
import { inSubnet } from '../host/address.ts';
import { searchPath } from '../host/command.ts';
import { unlessAbsent } from '../host/files.ts';
import { canRun, type Host, localHost } from '../host/host.ts';
import { walkProcesses } from '../host/processes.ts';
import { type Check, failed, ok, warning } from '../model/check.ts';
import { groupBy } from '../model/group.ts';
import type { Lease } from '../model/kinds/network.ts';
import type { Resource } from '../model/resource.ts';
import type { ServerAnswer } from '../model/source.ts';
import { counted } from '../model/text.ts';
import { messageOf } from '../model/verdict.ts';
import { nftablesChecks } from './nftables-checks.ts';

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
const COMMAND_MS = 10_000;

function privileges(): Check {
  const effective = BigInt(`0x${/^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'utf8'))?.[1] ?? '0'}`);
  const missing = Object.entries(CAPABILITIES).flatMap(([name, bit]) =>
    (effective >> bit) & 1n ? [] : [`CAP_${name}`],
  );
  if (process.geteuid?.() !== 0) return failed('privileges', 'not running as root', 'Run allocgc with sudo.');
  if (missing.length === 0) return ok('privileges', 'running as root, with the capabilities that it needs');
  const remedy = 'Make the container privileged, or allow these capabilities in the systemd unit.';
  return failed('privileges', `running as root, but without ${missing.join(', ')}`, remedy);
}

/** The other checks cannot run unless these pass. */
export function accessChecks(): Check[] {
  const root = privileges();
  if (root.result === 'failed') return [root];
  try {
    return [
      root,
      ok('namespaces', `running in the host's namespaces; ${walkProcesses().length} processes are visible`),
    ];
  } catch (error) {
    const remedy = 'Run allocgc on the host, or with hostPID and hostNetwork (Docker: --pid=host --network=host).';
    return [root, failed('namespaces', messageOf(error), remedy)];
  }
}

export const toolChecks = async (host = localHost()): Promise<Check[]> => [
  ...tools(host),
  await firewallBackends(host),
  ...(await nftablesChecks(host, AbortSignal.timeout(COMMAND_MS))),
  ...savedRules(host),
];

function tools(host: Host): Check[] {
  const lacking = Object.entries(PACKAGES).flatMap(([name, programs]) =>
    programs
      .filter((program) => !canRun(host, program))
      .map((program) => failed('tools', `${program} is not installed`, `Install ${name} on the host.`)),
  );
  if (!canRun(host, 'conntrack')) {
    const message = 'conntrack is not installed, so UDP flows to a removed address last until they time out';
    lacking.push(warning('tools', message, 'Install conntrack on the host.'));
  }
  const all = [...Object.values(PACKAGES).flat(), 'conntrack'];
  const lent = all.filter((program) => !host.find(program) && canRun(host, program));
  if (lent.length > 0)
    return [ok('tools', `from allocgc's image, since the host has none: ${lent.join(', ')}`), ...lacking];
  return lacking.length > 0 ? lacking : [ok('tools', all.join(', '))];
}

async function firewallBackends(host: Host): Promise<Check> {
  const remedy = 'Install iptables on the host.';
  try {
    const found = await eachFirewall(host, AbortSignal.timeout(COMMAND_MS), (firewall) => firewall);
    const missing = found
      .flatMap((firewall) => [toolOf(firewall, 'save')[0], toolOf(firewall, 'restore')[0]])
      .find((name) => !host.find(name));
    if (missing) return failed('firewall', `${missing} is not installed, and its backend is in use`, remedy);
    const folders = new Set(found.map((firewall) => posix.dirname(host.find(toolOf(firewall, 'save')[0]) ?? '')));
    const bundled = [...folders].filter(
      (folder) =>
        !searchPath()
          .map((path) => host.resolve(path))
          .includes(folder),
    );
    return found.length > 0
      ? ok(
          'firewall',
          found.map(({ name }) => name).join(', ') + bundled.map((folder) => `, with the tools in ${folder}`).join(''),
        )
      : warning('firewall', 'no iptables backend can be read', remedy);
  } catch (error) {
    return failed('firewall', messageOf(error), remedy);
  }
}

function savedRules(host: Host): Check[] {
  const found = SAVED_RULES.flatMap((path) => {
    const text = unlessAbsent(() => readFileSync(host.at(host.resolve(path)), 'utf8')) ?? '';
    const rules = text.replace(/^\s*#.*/gm, '');
    const [, table] = /^\s*table \w+ (cni_hostport|cni_plugins_masquerade) \{/m.exec(rules) ?? [];
    if (table) {
      const message = `${path} contains the table ${table}, so the old rules of workloads come back at each boot`;
      return [warning('saved rules', message, `Delete the tables whose names begin with cni_ from ${path}.`)];
    }
    const { size } = new Set(rules.match(/CNI-(DN-)?[0-9a-f]{21,24}/g));
    const message = `${path} contains ${counted(size, 'CNI chain')} of workloads, so their old rules come back at each boot`;
    const remedy = `Delete the lines that contain CNI- from ${path}. The CNI plugins create the rules that they need.`;
    return size > 0 ? [warning('saved rules', message, remedy)] : [];
  });
  return found.length > 0 ? found : [ok('saved rules', 'no saved firewall file contains rules of a workload')];
}

/** Assumes that the whole subnet of a bridge or a CNI result is available for leases. An IPv6 pool does not fill up. */
export function addressPools(resources: readonly Resource[], answers: readonly ServerAnswer[]): Check[] {
  const leaks = answers.flatMap(({ judged }) => judged).filter(({ verdict }) => verdict.is === 'unwanted');
  const leaked = new Set(leaks.flatMap((leak) => leak.resources.map(({ id }) => id)));
  const subnets = [
    ...resources.flatMap((one) => (one.kind === 'cni-cache' && one.subnets) || []),
    ...Object.values(networkInterfaces()).flatMap((all) => all?.flatMap(({ cidr }) => cidr ?? []) ?? []),
  ];
  const leases = resources.filter((one): one is Lease => one.kind === 'ip-lease' && !one.address.includes(':'));
  return [...groupBy(leases, ({ network }) => [network])].flatMap(([network, taken]) => {
    const subnet = subnets.find((cidr) => inSubnet(taken[0]?.address ?? '', cidr));
    if (!subnet) return [];
    const size = 2 ** (32 - Number(subnet.split('/')[1])) - 3;
    const message = `network ${network} has leased ${taken.length} of ${size} addresses`;
    if (taken.length < size * NEARLY_FULL) return [ok('address pool', message)];
    const { length } = taken.filter(({ id }) => leaked.has(id));
    const remedy =
      length > 0 ? `Run \`allocgc sweep\` to free the ${length} that leaks hold.` : 'Give the network a larger subnet.';
    return [warning('address pool', message, remedy)];
  });
}
