import { existsSync } from 'node:fs';
import type { Command } from '../../host/command.ts';
import { readText, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { requireNoRules } from './no-tool.ts';

/** One backend in one address family. */
export interface Firewall {
  /** As `nft/ipv4`. */
  readonly name: string;
  /** The stem of its programs: with `-save` or `-restore` it names one. */
  readonly program: string;
  /** The program that takes those names as its first argument, where no link has them. k0s has no such links. */
  readonly multi?: string;
}

/** The program and the first arguments that save or restore a firewall's rules. */
export const toolOf = ({ program, multi }: Firewall, verb: 'save' | 'restore'): Command =>
  multi ? [multi, `${program}-${verb}`] : [`${program}-${verb}`];

const FAMILIES = [
  { family: 'ipv4', stem: 'iptables', legacyTables: 'ip_tables_names', enabledBy: 'fib_trie' },
  { family: 'ipv6', stem: 'ip6tables', legacyTables: 'ip6_tables_names', enabledBy: 'if_inet6' },
];

/**
 * Gives each firewall to `use`. Most hosts link plain `iptables` to a program that names its backend, and then nothing
 * is awaited first: a command that `use` starts runs while the rest of the host is read.
 */
export async function eachFirewall<T>(
  host: Host,
  signal: AbortSignal,
  use: (firewall: Firewall) => Promise<T> | T,
): Promise<T[]> {
  const program = host.find('iptables-save');
  const usual =
    program &&
    (/\/xtables-(nft|legacy)-multi$/.exec(program)?.[1] ??
      ((await host.run('iptables-save', ['--version'], { signal })).includes('nf_tables') ? 'nft' : 'legacy'));
  const firewalls = firewallsOf(host, usual);
  if (!firewalls.some(({ name }) => name.startsWith('nft/'))) await requireNoRules(host, usual !== undefined, signal);
  return Promise.all(firewalls.map(async (firewall) => use(firewall)));
}

/**
 * Safety rule 4: every backend that may hold rules, since CNI may have written to either.
 * Legacy is read only where the kernel has its tables; running its tools elsewhere would load its modules.
 */
function firewallsOf(host: Host, usual: string | undefined): Firewall[] {
  return FAMILIES.filter(({ enabledBy }) => existsSync(`/proc/self/net/${enabledBy}`)).flatMap(
    ({ family, stem, legacyTables }) => {
      const firewall = (backend: string): Firewall => {
        const [name, multi] = [`${backend}/${family}`, `xtables-${backend}-multi`];
        const program = backend === usual ? stem : `${stem}-${backend}`;
        return !host.find(`${program}-save`) && host.find(multi) ? { name, program: stem, multi } : { name, program };
      };
      const nft = firewall('nft');
      const tables = unlessAbsent(() => readText(`/proc/self/net/${legacyTables}`)) ?? '';
      return [
        ...(host.find(toolOf(nft, 'save')[0]) ? [nft] : []),
        ...(/^(nat|filter)$/m.test(tables) ? [firewall('legacy')] : []),
      ];
    },
  );
}
