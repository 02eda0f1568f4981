// Talks to `nft` about the CNI plugins' own tables. It never lists the tables, because nft 1.0 then reads every rule
// of the host, and kube-proxy can have a hundred thousand.
import { z } from 'zod';
import { CommandFailed } from '../../host/command.ts';
import type { Host } from '../../host/host.ts';
import { groupBy } from '../../model/group.ts';
import type { NativeTable } from '../../model/kinds/network.ts';
import { parseBody } from '../shape.ts';

export const TABLES: readonly NativeTable[] = [
  { family: 'ip', table: 'cni_hostport' },
  { family: 'ip6', table: 'cni_hostport' },
  { family: 'inet', table: 'cni_plugins_masquerade' },
];

/** The kernel has no nftables, or this nft is too old to print JSON. The plugins cannot use it either. */
const UNUSABLE =
  /(Protocol|Operation) not supported|cache initialization failed: Invalid argument|JSON support not compiled|invalid option -- 'j'/;

export class NoNft extends Error {}

const listedRule = z.object({
  chain: z.string(),
  handle: z.number().int(),
  comment: z.string().optional(),
  expr: z.array(z.unknown()),
});
export type ListedRule = z.infer<typeof listedRule>;
const listing = z.object({ nftables: z.array(z.object({ rule: listedRule.optional() })) });

export const parseTable = (text: string): ListedRule[] =>
  parseBody(listing, text, 'the output of nft').nftables.flatMap(({ rule }) => rule ?? []);

/** Undefined when the table does not exist. Each table takes a command of its own, since nft 1.0 finds only the last of several. */
export async function listTable(
  host: Host,
  { family, table }: NativeTable,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (!host.find('nft')) throw new NoNft('nft is not installed');
  try {
    return await host.run('nft', ['-j', 'list', 'table', family, table], { signal });
  } catch (error) {
    if (!(error instanceof CommandFailed)) throw error;
    if (/^Error: No such file or directory/m.test(error.stderr)) return undefined;
    throw UNUSABLE.test(error.stderr) ? new NoNft(error.message) : error;
  }
}

/** Well below what the kernel allows for a command's arguments. It holds the rules of several hundred workloads. */
const MAX_TRANSACTION_BYTES = 1024 * 1024;
/** One argument may have 128 KiB. nft's time to join them grows with the square of their number. */
const CHANGES_IN_ARGUMENT = 100;

/**
 * The kernel makes all of these changes, or none. Only more than one command can carry are split, between two groups.
 * They are JSON, so no comment is ever read as a command. They are arguments, which nft joins, because nft cannot read
 * the socket that Node gives a child as its input.
 */
export async function transact(host: Host, groups: readonly (readonly object[])[], signal: AbortSignal): Promise<void> {
  let bytes = 0;
  const texts = groups.map((changes) => changes.map((change) => JSON.stringify(change)));
  const transactions = groupBy(texts, (group) => [Math.floor((bytes += group.join().length) / MAX_TRANSACTION_BYTES)]);
  for (const transaction of transactions.values()) {
    const changes = transaction.flat().map((change, i) => (i > 0 ? `,${change}` : change));
    const args = Array.from({ length: Math.ceil(changes.length / CHANGES_IN_ARGUMENT) }, (_, i) =>
      changes.slice(i * CHANGES_IN_ARGUMENT, (i + 1) * CHANGES_IN_ARGUMENT).join(''),
    );
    if (args.length > 0) await host.run('nft', ['-j', '{"nftables":[', ...args, ']}'], { signal });
  }
}
