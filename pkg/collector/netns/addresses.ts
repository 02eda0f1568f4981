import { existsSync, readFileSync } from 'node:fs';
import { canonicalAddress } from '../../host/address.ts';
import { unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { type ProcessFacts, programOf } from '../../host/processes.ts';

const tables = (): string[] => ['net/fib_trie', 'net/if_inet6'].filter((table) => existsSync(`/proc/self/${table}`));

/** Reads `fib_trie` and `if_inet6`, one after the other. Leaves out loopback and link-local addresses. */
export function parseAddresses(text: string): string[] {
  const v4 = [...text.matchAll(/\|-- ([\d.]+)\n(?: +\/\d+ .*\n)*? +\/32 host LOCAL/g)].map(([, address]) => address);
  const v6 = [...text.matchAll(/^([0-9a-f]{32}) /gm)].map(([, hex]) => hex?.replace(/(.{4})(?!$)/g, '$1:'));
  const addresses = [...v4, ...v6].flatMap((address) => canonicalAddress(address ?? '') ?? []);
  return [...new Set(addresses)].filter((address) => !/^(127\.|::1$|fe80:)/.test(address));
}

/** Undefined when all of these processes have ended. */
export function addressesThrough(processes: readonly ProcessFacts[]): string[] | undefined {
  for (const { procDir } of processes) {
    const texts = unlessAbsent(() => tables().map((table) => readFileSync(`${procDir}/${table}`, 'utf8')));
    if (texts) return parseAddresses(texts.join(''));
  }
  return undefined;
}

/** For a namespace that only a mount keeps alive. */
export async function addressesAt(host: Host, path: string, signal: AbortSignal): Promise<string[]> {
  const files = tables().map((table) => `/proc/self/${table}`);
  return parseAddresses(await host.run('nsenter', [`--net=${path}`, '--', 'cat', ...files], { signal }));
}

/** Another allocgc's `addressesAt`, caught in the act. It must not make dead remains look alive. */
export const isProbe = (one: ProcessFacts, all: readonly ProcessFacts[]): boolean =>
  ['nsenter', 'cat'].includes(programOf(one)) &&
  all.some(
    ({ pid, executable, netns }) => pid === one.parent && executable === process.execPath && netns !== one.netns,
  );
