import type { JudgeContext } from '../model/source.ts';
import { Blind } from '../model/verdict.ts';

/** The answers to two separate requests. */
interface Identity {
  readonly id: string;
  readonly hasNode: boolean;
}

/**
 * An address can pass to another cluster between two requests. The ledger would then keep the ID of one cluster for
 * good, because the other knew the node. So before it has a cluster, both requests are made again.
 */
export async function requireOneCluster(
  { isClusterNew }: JudgeContext,
  first: Identity,
  askAgain: () => Promise<Identity>,
): Promise<void> {
  if (!isClusterNew) return;
  const second = await askAgain();
  if (second.id === first.id && second.hasNode === first.hasNode) return;
  const why = "the server's address may lead to two clusters. The next pass asks again.";
  throw new Blind('OtherCluster', `two answers about this node and its cluster differ, so ${why}`);
}
