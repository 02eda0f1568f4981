import { canonicalAddress } from '../../host/address.ts';
import { CommandFailed } from '../../host/command.ts';
import { canRun, type Host } from '../../host/host.ts';
import type { Removal } from '../../model/collector.ts';
import { eachOf, guardOf } from '../batch.ts';

const AT_A_TIME = 16;

/**
 * Deletes the tracked flows of dead addresses. A tracked flow ignores the rules, so a UDP client that keeps sending
 * would otherwise reach the dead address for ever.
 */
export async function forgetFlows(host: Host, family: string, dead: Set<string>, removal: Removal): Promise<void> {
  if (dead.size === 0 || !canRun(host, 'conntrack')) return;
  const table = await host.run('conntrack', ['--dump', '--family', family], { signal: removal.signal });
  const selectors = new Map<string, [option: string, address: string]>();
  for (const [, from = '', answeredBy = ''] of table.matchAll(/ src=(\S+) .*? src=(\S+) /g)) {
    for (const [option, text] of Object.entries({ '--orig-src': from, '--reply-src': answeredBy })) {
      const address = canonicalAddress(text) ?? '';
      if (dead.has(address)) selectors.set(option + address, [option, address]);
    }
  }
  const forget = async (selector: readonly string[], signal: AbortSignal): Promise<void> => {
    await host.run('conntrack', ['--delete', '--family', family, ...selector], { signal }).catch((error: unknown) => {
      if (!(error instanceof CommandFailed && / 0 flow entries/.test(error.stderr))) throw error;
    });
  };
  const all = [...selectors.values()];
  // Each takes a command of its own, so few fit under the lock at a time.
  for (let start = 0; start < all.length; start += AT_A_TIME) {
    await Promise.all(
      guardOf(removal)(
        all.slice(start, start + AT_A_TIME),
        ([, address]) => [address],
        (some, held) => eachOf(some, held, (selector) => forget(selector, held)),
      ),
    );
  }
}
