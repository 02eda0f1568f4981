import { canonicalAddress } from '../../host/address.ts';
import { CommandFailed } from '../../host/command.ts';
import type { Host } from '../../host/host.ts';
import { eachOf } from '../batch.ts';

/**
 * Forgets the flows to and from dead addresses. A tracked flow ignores the rules, so a UDP client that keeps sending
 * would otherwise reach the dead address for ever.
 */
export async function forgetFlows(
  host: Host,
  family: string,
  addresses: ReadonlySet<string>,
  signal: AbortSignal,
): Promise<void> {
  if (addresses.size === 0 || !host.find('conntrack')) return;
  const table = await host.run('conntrack', ['--dump', '--family', family], { signal });
  const selectors = new Map<string, string[]>();
  for (const [, from = '', answeredBy = ''] of table.matchAll(/ src=(\S+) .*? src=(\S+) /g)) {
    for (const selector of [
      ['--orig-src', canonicalAddress(from) ?? ''],
      ['--reply-src', canonicalAddress(answeredBy) ?? ''],
    ] as [string, string][]) {
      if (addresses.has(selector[1])) selectors.set(selector.join(), selector);
    }
  }
  await Promise.all(
    eachOf([...selectors.values()], signal, (selector) =>
      host.run('conntrack', ['--delete', '--family', family, ...selector], { signal }).catch((error: unknown) => {
        if (!(error instanceof CommandFailed && / 0 flow entries/.test(error.stderr))) throw error;
      }),
    ),
  );
}
