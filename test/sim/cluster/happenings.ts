// What workloads, nodes and operators do in a controller's history. Each has its weight.
import type { Leak } from '../../../pkg/report/objects.ts';
import { among } from '../event.ts';
import { MAX_OBJECTS } from './agent.ts';
import type { Cluster } from './cluster.ts';
import { type Allocation, NODES } from './servers.ts';
import { type Event, hasSeenAll, lasting, onAttachments, onVariables, type Play, wanted } from './stage.ts';

type LeakObject = ReturnType<Cluster['api']['all']>[number];

const onWanted =
  (play: (cluster: Cluster, allocation: Allocation, event: Event) => void): Play =>
  ({ cluster }, event) => {
    const allocation = among(wanted(cluster), event);
    return allocation ? play(cluster, allocation, event) : false;
  };

function giveUp(cluster: Cluster, node: string, status: 'lost' | 'unknown'): void {
  for (const one of wanted(cluster).filter((allocation) => allocation.node === node)) {
    cluster.servers.update(one, { status, desired: status === 'lost' ? 'stop' : 'run' });
  }
}

const takesAllocations = (cluster: Cluster, node: string) =>
  cluster.servers.state.nodes.get(node) === 'ready' && cluster.vanished.length === 0;

function deleteNode(cluster: Cluster, node: string): void {
  giveUp(cluster, node, 'lost');
  cluster.servers.state.nodes.delete(node);
  cluster.agents.get(node)?.crash();
}

const onObject =
  (play: (cluster: Cluster, leak: LeakObject) => void): Play =>
  ({ cluster }, event) => {
    const leak = among(cluster.leaks, event);
    return leak ? play(cluster, leak) : false;
  };

/** At once; or while the controller deletes: at its audit record, or as its request arrives. */
const nodeReturns = onAttachments((attachments, event, { cluster }) => {
  const { nodes, all } = attachments;
  const gone = [...all.values()].filter(({ node }) => !nodes.has(node));
  const comeBack = () => {
    attachments.before = {};
    for (const one of gone) {
      nodes.add(one.node);
      if (event.flag) attachments.attach(one.node);
    }
  };
  if (gone.length === 0) return false;
  if (event.pick % 3 === 0) comeBack();
  else if (event.pick % 3 === 1) attachments.before = { deleteVolumeAttachment: comeBack };
  else if (cluster.leader) cluster.leader.trap = { at: 'audit', strike: comeBack };
});

const approveAttachment = onAttachments((_, event, { cluster }) => {
  const pick = <T extends { spec: { owner: { source: string } } }>(leaks: readonly T[]) =>
    among(
      leaks.filter(({ spec }) => spec.owner.source === 'kubernetes'),
      event,
    );
  if (cluster.store.name === 'nomad') return void cluster.fleet.send('approve', pick);
  const leak = pick(cluster.leaks as Leak[]);
  if (!leak) return false;
  cluster.approved.add(leak.spec.owner.id);
  cluster.api.say('leaks', leak, { approved: true });
});

function approveObject({ api, approved, fleet }: Cluster, leak: LeakObject): void {
  approved.add(leak.spec.owner.id);
  if (leak.status?.releases?.includes('FleetBrake')) fleet.approvedPastBrake.add(leak.spec.owner.id);
  api.say('leaks', leak, { approved: true });
}

/** One detach releases both. The other events hardly ever bring this about. */
const approveOneOfTwoClaims: Play = (stage, event) => {
  const { cluster } = stage;
  const node = among(NODES, event)!;
  if (!takesAllocations(cluster, node)) return false;
  const [{ id }] = [0, 1].map(() => cluster.place({ node, claims: true }));
  deleteNode(cluster, node);
  const pick = <T extends { spec: { owner: { id: string } } }>(leaks: readonly T[]) =>
    leaks.find(({ spec }) => spec.owner.id === `${id}/data`);
  const approve = () => {
    if (cluster.store.name === 'nomad') return void cluster.fleet.send('approve', pick);
    const leak = pick(cluster.leaks as Leak[]);
    if (leak) approveObject(cluster, leak as LeakObject);
  };
  return lasting(stage, event.ms, () => () => cluster.change(approve));
};

export const HAPPENINGS: Record<string, [number, Play]> = {
  start: [2, ({ cluster }, event) => place(cluster, event.pick)],
  'exit that leaves its registration': [
    6,
    onWanted(({ servers }, one, { flag }) =>
      servers.update(one, { status: flag ? 'failed' : 'complete', exited: true }),
    ),
  ],
  'failed restore': [
    1,
    onWanted(({ servers, serving }, one) => (servers.update(one, { status: 'failed' }), serving.add(one))),
  ],
  'server GC': [
    3,
    (stage) => {
      const { cluster } = stage;
      for (const one of cluster.servers.state.placements.keys()) {
        if (cluster.isWanted(one)) continue;
        cluster.servers.update(one, undefined);
        // Nobody can know what no leader has seen.
        if (!cluster.stateOf(one.id)?.includes('OnlyCopy') || !hasSeenAll(stage)) cluster.serving.delete(one);
      }
    },
  ],
  'node down': [
    3,
    (stage, event) => {
      const { cluster } = stage;
      const node = among(cluster.servers.state.nodes.keys(), event);
      if (!node) return false;
      cluster.servers.state.nodes.set(node, event.flag ? 'down' : 'disconnected');
      giveUp(cluster, node, event.flag ? 'lost' : 'unknown');
      const back = () => cluster.servers.state.nodes.has(node) && cluster.servers.state.nodes.set(node, 'ready');
      return lasting(stage, event.ms, () => () => cluster.change(back));
    },
  ],
  'node deleted': [
    2,
    ({ cluster }, event) => {
      deleteNode(cluster, among(NODES, event)!);
      if (event.flag) cluster.catalog.agents.delete(among(NODES, event)!);
    },
  ],
  'Consul agent down': [
    1,
    (stage, event) => {
      const { cluster } = stage;
      const node = among(NODES, event)!;
      if (!cluster.catalog.agents.delete(node)) return false;
      return lasting(stage, event.ms, () => () => cluster.change(() => cluster.catalog.agents.add(node)));
    },
  ],
  "another cluster's service": [
    1,
    ({ cluster }, event) =>
      cluster.place({ node: event.flag ? 'elsewhere' : among(NODES, event), inConsul: true, foreign: true }),
  ],
  'mass disappearance': [
    1,
    ({ cluster }) => {
      const all = wanted(cluster);
      const { registered, nodes } = cluster.servers.state;
      const areUp = all.every(({ node }) => nodes.get(node) === 'ready');
      // The brake tolerates three. A service in Consul counts only if this leader saw its allocation before it went.
      const counted = all.filter(({ inConsul }) => !inConsul).length;
      if (counted < 4 || all.length < registered.size || cluster.deletions.length > 0 || !areUp) return false;
      if (cluster.servers.distortions.filtered > 0) return false;
      for (const one of all) cluster.servers.update(one, undefined);
      return (cluster.vanished = all);
    },
  ],
  'claim GC': [
    1,
    ({ cluster }) => {
      const { claimed } = cluster.servers.state;
      for (const one of claimed) if (!cluster.isWanted(one)) claimed.delete(one);
    },
  ],
  'hold by an agent': [
    4,
    (stage, event) => {
      const { cluster } = stage;
      const one = among(cluster.servers.state.registered.keys(), event);
      if (!one) return false;
      if (cluster.isWanted(one)) cluster.servers.update(one, { status: 'complete', exited: true });
      const agent = cluster.agentOn(one.node);
      // Older holds take all of the agent's objects.
      const others = Array.from({ length: event.flag ? MAX_OBJECTS : 0 }, (_, i) => `0-${i}-${cluster.time.now}`);
      return lasting(stage, 2 * event.ms, () => {
        for (const id of [...others, one.id]) agent.show(id, event.pick % 2 ? 'Brake' : 'OperatorHold');
        return () => [...others, one.id].forEach((id) => agent.release(id));
      });
    },
  ],
  'paused agent': [
    1,
    (stage, event) => {
      const node = among(stage.cluster.servers.state.nodes.keys(), event);
      if (!node) return false;
      const agent = stage.cluster.agentOn(node);
      return lasting(stage, 2 * event.ms, () => (agent.pause(true), () => agent.pause(false)));
    },
  ],
  'approval on an object': [2, onObject(approveObject)],
  'approval of one of two claims on a deleted node': [1, approveOneOfTwoClaims],
  'Kubernetes node deleted': [
    2,
    onAttachments((attachments, event) => {
      const node = among(attachments.nodes, event);
      return node !== undefined && attachments.nodes.delete(attachments.attach(node).node);
    }),
  ],
  'Kubernetes node returns': [3, nodeReturns],
  'attachment deleted by Kubernetes': [
    1,
    onAttachments(
      (attachments, event) => attachments.all.size > 0 && attachments.delete(among(attachments.all.values(), event)!),
    ),
  ],
  'approval of an attachment': [4, approveAttachment],
  'approval sent': [2, onVariables(({ fleet }, event) => fleet.send('approve', (leaks) => among(leaks, event)))],
  'hold sent': [2, onVariables(({ fleet }, event) => fleet.send('hold', (leaks) => among(leaks, event)))],
  'fleet pause': [2, ({ cluster }) => void cluster.fleet.pause()],
  'fleet resume': [1, ({ cluster }) => void cluster.fleet.resume()],
  'running allocations forgotten on many nodes': [3, ({ cluster }, { pick }) => cluster.fleet.forgetOn(2 + (pick % 4))],
  'hold on an object': [
    2,
    onObject(({ api, held }, leak) => {
      api.say('leaks', leak, { hold: true });
      const key = `${leak.spec.owner.source}/${leak.spec.owner.id}`;
      api.onWrite = ({ kind, status }) => {
        if (kind === 'NodeReport' && status?.ledger && JSON.parse(status.ledger).owners[key])
          held.add(leak.spec.owner.id);
      };
    }),
  ],
  // A reason to hold that only a deleted object knew is lost if its leader ends before making it again.
  'object deleted': [
    1,
    onObject((cluster, leak) => {
      for (const one of cluster.serving) if (one.id === leak.spec.owner.id) cluster.serving.delete(one);
      cluster.vanished = [];
      cluster.api.delete('leaks', leak);
    }),
  ],
};

export function place(cluster: Cluster, pick: number): unknown {
  const node = NODES[pick % NODES.length];
  if (!takesAllocations(cluster, node)) return false;
  return cluster.place({
    node,
    namespace: pick % 4 === 1 ? 'billing' : 'default',
    claims: pick % 5 < 2,
    inConsul: pick % 7 > 4,
    service: `web${pick % 3}`,
  });
}
