import { CommandFailed } from '../../host/command.ts';
import { readText, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';

/** Every rule of a workload in the nat table is reached from one of these. */
const HOOKS = ['ip', 'ip6'].flatMap((family) => ['PREROUTING', 'POSTROUTING'].map((chain) => [family, 'nat', chain]));
const WORKLOADS_CHAIN = /\b(?:jump|goto) ((?:CNI-|KUBE-HOSTPORTS|CRIO-HOSTPORTS)[\w-]*)/;
const IN_USE = /^nft_compat \d+ [1-9]/m;

async function signOfRules(host: Host, hasLegacy: boolean, signal: AbortSignal): Promise<string | undefined> {
  if (!host.find('nft')) {
    // Any network namespace can use the module. Where the host has a legacy iptables, the plugins run that one.
    const modules = hasLegacy ? '' : (unlessAbsent(() => readText(host.at('/proc/modules'))) ?? '');
    return IN_USE.test(modules) ? 'its module nft_compat is in use' : undefined;
  }
  const listings = HOOKS.map((hook) =>
    host.run('nft', ['list', 'chain', ...hook], { signal }).catch((error: unknown) => {
      if (error instanceof CommandFailed && /No such file|not supported|Invalid argument/.test(error.stderr)) return '';
      throw error;
    }),
  );
  const chain = WORKLOADS_CHAIN.exec((await Promise.all(listings)).join())?.[1];
  return chain && `nft shows the chain ${chain}`;
}

/** Safety rule 4, on a host without iptables for the nft backend: a runtime or a pod may have brought its own. */
export async function requireNoRules(host: Host, hasLegacy: boolean, signal: AbortSignal): Promise<void> {
  const sign = await signOfRules(host, hasLegacy, signal);
  if (sign) {
    throw new Error(
      `the kernel has iptables rules (${sign}), and iptables-nft-save is not installed. Install iptables on the host.`,
    );
  }
}
