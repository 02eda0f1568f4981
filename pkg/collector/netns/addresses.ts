import { existsSync } from 'node:fs';
import { canonicalAddress } from '../../host/address.ts';
import { runCommand } from '../../host/command.ts';
import { readText, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { programOf } from '../../host/processes.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';

/** Where a process's folder shows its addresses. A kernel without IPv6 lacks one. */
export const addressTables = (): string[] =>
  ['net/fib_trie', 'net/if_inet6'].filter((table) => existsSync(`/proc/self/${table}`));

/** Reads `fib_trie` and `if_inet6`, one after the other. Leaves out loopback and link-local addresses. */
export function parseAddresses(text: string): string[] {
  const v4 = [...text.matchAll(/\|-- ([\d.]+)\n(?: +\/\d+ .*\n)*? +\/32 host LOCAL/g)].map(([, address]) => address);
  const v6 = [...text.matchAll(/^(?!0{31}1|fe80)([0-9a-f]{32}) /gm)].map(([, hex]) =>
    hex?.replace(/(.{4})(?!$)/g, '$1:'),
  );
  const addresses = [...v4, ...v6].flatMap((address) => canonicalAddress(address ?? '') ?? []);
  return [...new Set(addresses)].filter((address) => !address.startsWith('127.'));
}

/** Undefined when all of these processes have ended. */
export function addressesThrough(processes: readonly ProcessFacts[], tables: readonly string[]): string[] | undefined {
  for (const { procDir } of processes) {
    const texts = unlessAbsent(() => tables.map((table) => readText(`${procDir}/${table}`)));
    if (texts) return parseAddresses(texts.join(''));
  }
  return undefined;
}

/** For namespaces that only a mount keeps alive. One child enters each in turn: starting each from here costs far more. */
export async function addressesAt(host: Host, paths: readonly string[], signal: AbortSignal): Promise<string[][]> {
  // Each `cat` ends its output with its own name.
  const files = [...addressTables(), 'comm'].map((table) => `/proc/self/${table}`);
  const args = ['-0', '-I', '{}', 'nsenter', '--net={}', '--', 'cat', ...files];
  // These start each other by name, so all three are the host's, or all three are our own.
  const output = ['xargs', 'nsenter', 'cat'].every((program) => host.find(program))
    ? await host.run('xargs', args, { input: paths.join('\0'), signal })
    : await runCommand('xargs', ['xargs', ...args], { input: paths.map((path) => host.at(path)).join('\0'), signal });
  const texts = output.split(/^cat\n/m).slice(0, -1);
  if (texts.length !== paths.length) throw new Error(`${paths.length} namespaces gave ${texts.length} answers`);
  return texts.map(parseAddresses);
}

/** Another allocgc's `addressesAt`, seen while it runs. It must not make a dead owner appear to be running. */
export function isProbe(one: ProcessFacts, all: readonly ProcessFacts[]): boolean {
  if (!['nsenter', 'cat'].includes(programOf(one))) return false;
  const parentOf = (child?: ProcessFacts): ProcessFacts | undefined => all.find(({ pid }) => pid === child?.parent);
  const prober = parentOf(parentOf(one));
  return prober?.executable === process.execPath && prober.netns !== one.netns;
}
