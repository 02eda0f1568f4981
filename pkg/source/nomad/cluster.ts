// Safety rule 11: whether the servers that answer are this node's own.
import { networkInterfaces } from 'node:os';
import { z } from 'zod';
import { isData } from '../../model/resource.ts';
import { Blind, type SourceHold } from '../../model/verdict.ts';
import { memoReader } from '../memos.ts';
import type { Client } from './client.ts';
import { compareKeys } from './identity.ts';
import { unlistedDriversOf } from './liveness.ts';
import type { NodeRecord } from './schema.ts';

const history = z.object({
  version: z.literal(1),
  /** The IDs of the cluster's signing keys. */
  keys: z.array(z.string()).readonly(),
  /** Goes up when the node's own client has joined servers with other keys. They know nothing of earlier allocations. */
  generation: z.number(),
  unlistedDrivers: z.array(z.string()),
});

/** What the ledger keeps about this node's cluster. */
export type History = z.infer<typeof history>;
const { recall } = memoReader<History>(history, { version: 1, keys: [], generation: 0, unlistedDrivers: [] });

export interface Cluster {
  readonly history: History;
  /** The servers know this node, or have a key that the ledger knows. Otherwise they may be another cluster's. */
  readonly isProven: boolean;
}

export const CLUSTER_UNPROVEN: SourceHold = {
  reason: 'ClusterUnproven',
  message: "its data is kept: the Nomad client is down, and there is no proof that NOMAD_ADDR is this node's cluster",
  keeps: (resource) => resource.kind === 'csi-mount' || isData(resource),
};

/** An approval releases this, so the operator must learn that the workload's own cluster may still want it. */
export const NODE_UNKNOWN: SourceHold = {
  reason: 'NodeNotReady',
  message:
    "it still runs, and this node is unknown to the server, which may be another cluster's. Check NOMAD_ADDR before you approve it",
};

/** A copy of a machine has its node ID too, so the address must be this host's. */
function isConnected(client: Client, node: NodeRecord | undefined): boolean {
  const host = URL.parse(`http://${node?.HTTPAddr ?? ''}`)?.hostname.replace(/^\[|\]$/g, '');
  const isLocal = Object.values(networkInterfaces()).some((all) => all?.some(({ address }) => address === host));
  return client.agent !== undefined && node?.Status === 'ready' && isLocal;
}

/** Throws Blind for the servers of another cluster. */
export function identifyCluster(
  stored: unknown,
  client: Client,
  node: NodeRecord | undefined,
  keys: readonly string[],
): Cluster {
  const before = recall(stored);
  const compared = compareKeys(before.keys, keys);
  const name = `node ${client.nodeId.slice(0, 8)}`;
  if (compared === 'other' && !isConnected(client, node)) {
    throw new Blind(
      'OtherCluster',
      `the servers at NOMAD_ADDR have none of the signing keys of the cluster that ${name} belongs to. Check NOMAD_ADDR. If they were rebuilt, this error ends when the node's client has joined them.`,
    );
  }
  if (!node && client.agent) {
    throw new Blind(
      'UnknownNode',
      `the servers at NOMAD_ADDR do not know ${name}, although its client is running, so they may be another cluster's. Check NOMAD_ADDR.`,
    );
  }
  const isProven = node !== undefined || compared === 'same';
  return {
    isProven,
    history: {
      version: 1,
      keys: isProven && keys.length > 0 ? keys : before.keys,
      generation: before.generation + Number(compared === 'other'),
      // A driver that was removed may have left its tasks running.
      unlistedDrivers: [...new Set([...before.unlistedDrivers, ...(node ? unlistedDriversOf(node) : [])])],
    },
  };
}
