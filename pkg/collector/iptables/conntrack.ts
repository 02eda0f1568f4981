import { canonicalAddress } from '../../host/address.ts';
import { CommandFailed } from '../../host/command.ts';
import type { Host } from '../../host/host.ts';
import type { WhileUnused } from '../../model/collector.ts';
import { eachOf, guardOf } from '../batch.ts';

const AT_A_TIME = 16;

/**
 * Deletes the tracked flows of dead addresses. A tracked flow ignores the rules, so a UDP client that keeps sending
 * would otherwise reach the dead address for ever.
 */
export async function forgetFlows(
  host: Host,
  family: string,
  addresses: ReadonlySet<string>,
  signal: AbortSignal,
  whileUnused?: WhileUnused,
): Promise<void> {
  if (addresses.size === 0 || !host.find('conntrack')) return;
  const table = await host.run('conntrack', ['--dump', '--family', family], { signal });
  const selectors = new Map<string, [string, string]>();
  for (const [, from = '', answeredBy = ''] of table.matchAll(/ src=(\S+) .*? src=(\S+) /g)) {
    for (const selector of [
      ['--orig-src', canonicalAddress(from) ?? ''],
      ['--reply-src', canonicalAddress(answeredBy) ?? ''],
    ] as [string, string][]) {
      if (addresses.has(selector[1])) selectors.set(selector.join(), selector);
    }
  }
  const forget = async (selector: readonly string[], held: AbortSignal): Promise<void> => {
    await host
      .run('conntrack', ['--delete', '--family', family, ...selector], { signal: held })
      .catch((error: unknown) => {
        if (!(error instanceof CommandFailed && / 0 flow entries/.test(error.stderr))) throw error;
      });
  };
  const all = [...selectors.values()];
  // Each needs its own command, so only a few fit under the lock at a time.
  for (let start = 0; start < all.length; start += AT_A_TIME) {
    await Promise.all(
      guardOf({ signal, whileUnused })(
        all.slice(start, start + AT_A_TIME),
        ([, address]) => [address],
        (some, held) => eachOf(some, held, (selector) => forget(selector, held)),
      ),
    );
  }
}
