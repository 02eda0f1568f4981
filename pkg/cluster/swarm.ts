import { groupBy } from '../model/group.ts';
import type { Resource } from '../model/resource.ts';
import type { Source } from '../model/source.ts';
import { connectToSwarm, type Manager, type Task } from '../source/swarm/api.ts';
import { FINAL } from '../source/swarm/verdict.ts';
import { type Found, reportingSource } from './reported.ts';

/** Tasks that never end on removed nodes. Docker's API has no way to delete one. */
export const ghostTasks = (managers: readonly Manager[]): Source =>
  reportingSource('swarm', "the swarm's tasks", async (signal) => {
    const api = await connectToSwarm(managers, signal);
    const unended = (await api.tasks()).filter(({ Status }) => !FINAL.includes(Status.State));
    const nodes = new Set((await api.nodes()).map(({ ID }) => ID));
    const found: Found[] = [];
    for (const [node, tasks] of groupBy(unended, ({ NodeID }) => (NodeID && !nodes.has(NodeID) ? [NodeID] : []))) {
      if (!(await api.node(node))) found.push(...tasks.map(ghost));
    }
    return { cluster: `swarm ${api.clusterId}`, found };
  });

function ghost({ ID, NodeID = '', ServiceID, Status, NetworksAttachments }: Task): Found {
  const addresses = (NetworksAttachments ?? []).flatMap(({ Network: { Spec }, Addresses }) =>
    (Addresses ?? []).map((address): Resource => {
      const detail = `${address} in network ${Spec.Name}`;
      return { kind: 'address', id: `${Spec.Name}/${address}`, detail, step: 'detach' };
    }),
  );
  const holds = addresses.length > 0 ? `, and holds ${addresses.map(({ detail }) => detail).join(', ')}` : '';
  const message = `the task is still ${Status.State} on the removed node ${NodeID}${holds}`;
  const task: Resource = { kind: 'task', id: ID, detail: `of service ${ServiceID ?? 'none'}`, step: 'deregister' };
  const finding = { reason: 'GhostTask', message } as const;
  return { owner: { source: 'swarm', id: ID }, resources: [task, ...addresses], occupants: [], finding };
}
