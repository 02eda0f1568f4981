import { groupBy } from '../model/group.ts';
import type { Resource } from '../model/resource.ts';
import type { Source } from '../model/source.ts';
import { type Manager, SwarmApi, type Task } from '../source/swarm/api.ts';
import { FINAL } from '../source/swarm/verdict.ts';
import { type Findings, reportingSource } from './reported.ts';

/** Tasks that never end on removed nodes. Docker's API has no way to delete one. */
export const ghostTasks = (managers: readonly Manager[]): Source =>
  reportingSource('swarm', "the swarm's tasks", async (signal) => {
    const api = await SwarmApi.connect(managers, signal);
    const unended = (await api.tasks()).filter(({ Status }) => !FINAL.includes(Status.State));
    const nodes = new Set((await api.nodes()).map(({ ID }) => ID));
    const found: Findings['found'][number][] = [];
    for (const [node, tasks] of groupBy(unended, ({ NodeID }) => (NodeID && !nodes.has(NodeID) ? [NodeID] : []))) {
      if (!(await api.node(node))) found.push(...tasks.map(ghost));
    }
    return { cluster: `swarm ${api.clusterId}`, found };
  });

function ghost({ ID, NodeID = '', ServiceID, Status, NetworksAttachments }: Task): Findings['found'][number] {
  const addresses = (NetworksAttachments ?? []).flatMap(({ Network, Addresses }) =>
    (Addresses ?? []).map((address): Resource => {
      const network = Network.Spec.Name;
      return {
        kind: 'address',
        id: `${network}/${address}`,
        detail: `${address} in network ${network}`,
        step: 'detach',
      };
    }),
  );
  const holds = addresses.length > 0 ? `, and holds ${addresses.map(({ detail }) => detail).join(', ')}` : '';
  return {
    owner: { source: 'swarm', id: ID },
    resources: [
      { kind: 'task', id: ID, detail: `of service ${ServiceID ?? 'none'}`, step: 'deregister' },
      ...addresses,
    ],
    occupants: [],
    finding: {
      reason: 'GhostTask',
      message: `the task is still ${Status.State} on the removed node ${NodeID}${holds}`,
    },
  };
}
