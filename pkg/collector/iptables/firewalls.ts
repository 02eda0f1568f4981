import { existsSync, readFileSync } from 'node:fs';
import { unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';

/** One backend in one address family. */
export interface Firewall {
  /** As `nft/ipv4`. */
  readonly name: string;
  /** The stem of its programs: with `-save` or `-restore` it names one. */
  readonly program: string;
}

const FAMILIES = [
  { family: 'ipv4', stem: 'iptables', legacyTables: 'ip_tables_names', enabledBy: 'fib_trie' },
  { family: 'ipv6', stem: 'ip6tables', legacyTables: 'ip6_tables_names', enabledBy: 'if_inet6' },
];

/** What plain `iptables` means here. Most hosts link it to a program that says so in its name, which spares a command. */
async function usualBackend(host: Host, signal: AbortSignal): Promise<string | undefined> {
  const program = host.find('iptables-save');
  if (program === undefined) return undefined;
  const named = /\/xtables-(nft|legacy)-multi$/.exec(program)?.[1];
  return (
    named ?? ((await host.run('iptables-save', ['--version'], { signal })).includes('nf_tables') ? 'nft' : 'legacy')
  );
}

/**
 * Safety rule 4: every backend that may hold rules, since CNI may have written to either.
 * Legacy is read only where the kernel has its tables; running its tools elsewhere would load its modules.
 */
export async function findFirewalls(host: Host, signal: AbortSignal): Promise<Firewall[]> {
  const usual = await usualBackend(host, signal);
  return FAMILIES.filter(({ enabledBy }) => existsSync(`/proc/self/net/${enabledBy}`)).flatMap(
    ({ family, stem, legacyTables }) => {
      const firewall = (backend: string): Firewall => ({
        name: `${backend}/${family}`,
        program: backend === usual ? stem : `${stem}-${backend}`,
      });
      const tables = unlessAbsent(() => readFileSync(`/proc/self/net/${legacyTables}`, 'utf8')) ?? '';
      return [
        ...(host.find(`${firewall('nft').program}-save`) ? [firewall('nft')] : []),
        ...(/^(nat|filter)$/m.test(tables) ? [firewall('legacy')] : []),
      ];
    },
  );
}
