import fc from 'fast-check';
import { DEFAULT_KINDS } from '../../../pkg/model/resource.ts';
import type { Leak } from '../../../pkg/report/objects.ts';
import type { Simulation } from '../simulate.ts';
import { MAX_OBJECTS } from './agent.ts';
import type { Attachments } from './attachments.ts';
import { AS_IF_LARGE, Cluster } from './cluster.ts';
import type { Replica } from './replica.ts';
import { type Allocation, NODES, type State } from './servers.ts';

const TIMING = { graceMs: 20_000, intervalMs: 15_000, heartbeatMs: 40_000, forgetAfterMs: 60_000 };
const SETTLE_MS = 10 * 60_000;

interface Event {
  kind: string;
  afterMs: number;
  pick: number;
  ms: number;
  flag: boolean;
}

interface Stage {
  cluster: Cluster;
  backup: State;
  /** When the last fault ends. */
  calmAt: number;
}

/** Returns false when it does not apply. */
type Play = (stage: Stage, event: Event) => unknown;

const among = <T>([...items]: Iterable<T>, { pick }: Event): T | undefined => items[pick % items.length];
const wanted = (cluster: Cluster) =>
  [...cluster.servers.state.placements.keys()].filter((one) => cluster.isWanted(one));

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

function lasting(stage: Stage, ms: number, begin: () => () => void): void {
  stage.calmAt = Math.max(stage.calmAt, stage.cluster.time.now + ms);
  stage.cluster.time.after(ms, begin());
}

/** Whether a leader has had time to see the servers as they are, and to store that. */
const hasSeenAll = ({ cluster, calmAt }: Stage) => cluster.time.now - calmAt > 50_000;

/** Mostly strikes the leader; now, or at its next lookup or audit record. */
const onReplica =
  (strike: (stage: Stage, replica: Replica, event: Event) => void): Play =>
  (stage, event) => {
    const { leader, replicas } = stage.cluster;
    const replica = (event.pick % 5 > 0 && leader) || among(replicas, event)!;
    if (event.flag) strike(stage, replica, event);
    else replica.trap = { at: event.pick % 2 ? 'audit' : 'lookup', strike: () => strike(stage, replica, event) };
  };

function restart(stage: Stage, replica: Replica, ms: number): void {
  const { replicas } = stage.cluster;
  lasting(stage, ms, () => () => replicas.includes(replica) && stage.cluster.start(replicas.indexOf(replica)));
}

const partition = (server: 'api' | 'nomad') =>
  onReplica((stage, { cutOff }, { ms }) => lasting(stage, ms, () => (cutOff[server]++, () => cutOff[server]--)));

const distort =
  (name: 'noLeader' | 'filtered' | 'follower'): Play =>
  (stage, { ms }) => {
    const { distortions } = stage.cluster.servers;
    lasting(stage, ms, () => (distortions[name]++, () => distortions[name]--));
  };

const onObject =
  (play: (cluster: Cluster, leak: ReturnType<Cluster['api']['all']>[number]) => void): Play =>
  ({ cluster }, event) => {
    const leak = among(cluster.leaks, event);
    return leak ? play(cluster, leak) : false;
  };

const onVariables =
  (play: (cluster: Cluster, event: Event) => unknown): Play =>
  ({ cluster }, event) =>
    cluster.store.name === 'nomad' && void play(cluster, event);

const onAttachments =
  (play: (attachments: Attachments, event: Event, stage: Stage) => unknown): Play =>
  (stage, event) =>
    stage.cluster.attachments ? play(stage.cluster.attachments, event, stage) : false;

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

/** The leader is cut off while a write of its ledger is on its way. Then the standby has the lock, or nobody has. */
const lateWrite: Play = (stage, { ms, flag }) => {
  const { leader, replicas, store, servers } = stage.cluster;
  const [one] = wanted(stage.cluster);
  if (!leader || !one || store.name !== 'nomad') return false;
  servers.update(one, { status: 'complete', exited: true });
  const delayMs = 35_000 + ms;
  const sent = () => {
    for (const { cutOff } of flag ? replicas : [leader])
      lasting(stage, delayMs + 1000, () => (cutOff.api++, () => cutOff.api--));
  };
  return lasting(stage, 20_000, () => ((leader.lateWrite = { delayMs, sent }), () => (leader.lateWrite = undefined)));
};

const HAPPENINGS: Record<string, [number, Play]> = {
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
      giveUp(cluster, among(NODES, event)!, 'lost');
      cluster.servers.state.nodes.delete(among(NODES, event)!);
      cluster.agents.get(among(NODES, event)!)?.crash();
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
  'approval on an object': [
    2,
    onObject(({ api, approved, fleet }, leak) => {
      approved.add(leak.spec.owner.id);
      if (leak.status?.releases?.includes('FleetBrake')) fleet.approvedPastBrake.add(leak.spec.owner.id);
      api.say('leaks', leak, { approved: true });
    }),
  ],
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

const FAULTS: Record<string, [number, Play]> = {
  crash: [5, onReplica((stage, replica, { ms }) => (replica.crash(), restart(stage, replica, ms)))],
  freeze: [
    6,
    onReplica((stage, replica, { ms }) => lasting(stage, ms / 2, () => (replica.freeze(ms / 2), () => undefined))),
  ],
  SIGTERM: [1, onReplica((stage, replica) => (replica.terminate(), restart(stage, replica, 6000)))],
  'partition from the store': [3, partition('api')],
  'lost reply of a write': [2, onVariables(({ variables }) => variables.repliesToLose++)],
  'write of the ledger that arrives after its term': [2, lateWrite],
  'partition from Nomad': [2, partition('nomad')],
  'clock jump': [1, onReplica((_, replica, { ms, pick }) => (replica.wallSkewMs += (pick % 3 ? 1000 : -1000) * ms))],
  'reports that cannot be listed': [
    2,
    (stage, { ms }) => lasting(stage, ms, () => (stage.cluster.unlistable++, () => stage.cluster.unlistable--)),
  ],
  'no leader': [1, distort('noLeader')],
  'filtered answers': [
    2,
    (stage, event) => (stage.cluster.vanished.length > 0 ? false : distort('filtered')(stage, event)),
  ],
  'Consul down or filtered': [
    2,
    (stage, { ms, flag }) => {
      const [{ distortions }, name] = [stage.cluster.catalog, flag ? 'down' : 'filtered'] as const;
      return lasting(stage, ms, () => (distortions[name]++, () => distortions[name]--));
    },
  ],
  'driver that fails, missing right, or short list of nodes': [
    3,
    onAttachments(({ faults }, event, stage) => {
      const name = among(['driverFails', 'forbidden', 'nodesUnlisted'] as const, event)!;
      return lasting(stage, 2 * event.ms, () => (faults[name]++, () => faults[name]--));
    }),
  ],
  'stale answers': [1, distort('follower')],
  'restored servers': [
    2,
    (stage, { ms }) => {
      const { cluster, backup } = stage;
      const { servers } = cluster;
      const lost = wanted(cluster).filter((one) => !backup.placements.has(one));
      if (!hasSeenAll(stage) || lost.length === 0) return false;
      servers.state = backup;
      stage.backup = servers.snapshot();
      cluster.serving.clear();
      cluster.held.clear();
      cluster.vanished = [];
      // Their clients know no better, and register them again when a task restarts.
      const again = () => lost.forEach((one) => (one.inConsul || servers.register(one), cluster.serving.add(one)));
      return lasting(stage, ms, () => () => cluster.change(again));
    },
  ],
};

function place(cluster: Cluster, pick: number): unknown {
  const node = NODES[pick % NODES.length];
  if (cluster.servers.state.nodes.get(node) !== 'ready' || cluster.vanished.length > 0) return false;
  return cluster.place({
    node,
    namespace: pick % 4 === 1 ? 'billing' : 'default',
    claims: pick % 5 < 2,
    inConsul: pick % 7 > 4,
    service: `web${pick % 3}`,
  });
}

/** Once the faults have stopped, each registration is wanted, gone, or Held on a ground that the model shares. */
function unsettled(cluster: Cluster): string | undefined {
  const { registered, claimed, placements, nodes } = cluster.servers.state;
  const { services, agents } = cluster.catalog;
  const grounds = {
    OperatorHold: cluster.store.name === 'nomad' ? 'event: hold sent' : 'event: hold on an object',
    OnlyCopy: 'event: failed restore',
    IndexRewound: 'fault: restored servers',
  };
  const mayStay = (id: string) => {
    const [phase, , because] = cluster.stateOf(id)?.split(' ') ?? [];
    if (because === 'Brake') return cluster.deletions.length + registered.size + services.size > 3;
    return phase === 'Held' && (because === 'InUse' || cluster.reached.has(grounds[because as keyof typeof grounds]));
  };
  // What no leader saw before the servers forgot it can only be reported.
  const isUnproven = (one: Allocation) => !placements.has(one) && cluster.stateOf(one.id)?.includes('Unproven');
  const inCatalog = [...services].filter((one) => !agents.has(one.node) && !isUnproven(one));
  const left = [...registered.keys(), ...inCatalog].find(
    (one) =>
      !cluster.isWanted(one) &&
      nodes.get(one.node) !== 'down' &&
      nodes.get(one.node) !== 'disconnected' &&
      !mayStay(one.id),
  );
  if (left) return `${left.id} is still registered, and is ${cluster.stateOf(left.id)}`;
  const stranded = [...claimed].filter((one) => !nodes.has(one.node) && placements.has(one) && !cluster.isWanted(one));
  const isReported = (id: string) =>
    cluster.stateOf(id)?.startsWith('Failed') ||
    (!cluster.settings.collect.has('csi-claim') && cluster.stateOf(id)?.startsWith('Reported'));
  const claim = stranded.find(({ id }) => !mayStay(`${id}/data`) && !isReported(`${id}/data`));
  if (claim) return `${claim.id} still has its claim, and is ${cluster.stateOf(`${claim.id}/data`)}`;
  if (cluster.replicas.filter(({ role }) => role.leads).length !== 1) return 'there is not one leader';
  return cluster.attachments?.unsettled() ?? cluster.fleet.unforgotten();
}

const seconds = (min: number, max: number) => fc.integer({ min, max }).map((n) => n * 1000);
const kinds = Object.entries({ ...HAPPENINGS, ...FAULTS }).flatMap(([kind, [weight]]) =>
  Array<string>(weight).fill(kind),
);
const histories = fc.record({
  seed: fc.noShrink(fc.nat()),
  detaches: fc.boolean(),
  attaches: fc.boolean(),
  isLarge: fc.boolean(),
  reports: fc.constantFrom('kubernetes' as const, 'nomad' as const),
  allocations: fc.array(fc.nat(59), { minLength: 1, maxLength: 7, size: 'max' }),
  events: fc.array(
    fc.record({
      kind: fc.constantFrom(...kinds),
      afterMs: seconds(0, 25),
      pick: fc.nat(59),
      ms: seconds(1, 70),
      flag: fc.boolean(),
    }),
    { minLength: 1, maxLength: 12, size: 'max' },
  ),
});

/** Two controllers, on their production election, loop and reporter. */
export const CONTROLLERS: Simulation<typeof histories extends fc.Arbitrary<infer H> ? H : never> = {
  histories,
  async play({ seed, detaches, attaches, isLarge, reports, allocations, events }, trace) {
    const cluster = new Cluster(seed, {
      ...TIMING,
      reports,
      attaches,
      sizes: isLarge ? AS_IF_LARGE : undefined,
      collect: new Set([...DEFAULT_KINDS, ...(detaches ? ['csi-claim'] : [])]),
    });
    const { time, reached } = cluster;
    const stage = { cluster, backup: cluster.servers.snapshot(), calmAt: -Infinity };
    reached.add(`store: ${reports}`);
    for (const pick of allocations) place(cluster, pick);
    for (const node of ['a', 'deleted']) cluster.attachments?.attach(node);
    for (const slot of [0, 1]) cluster.start(slot);
    await time.run(5000);
    const first = cluster.leader;
    for (const event of events) {
      await time.run(event.afterMs);
      trace?.(`${time.now} ${JSON.stringify(event)}, led by ${cluster.leader?.identity} on ${reports}`);
      const group = event.kind in FAULTS ? 'fault' : 'event';
      cluster.change(() => {
        if ((FAULTS[event.kind] ?? HAPPENINGS[event.kind])[1](stage, event) !== false)
          reached.add(`${group}: ${event.kind}`);
      });
      if (/^start|failed restore/.test(event.kind)) stage.calmAt = Math.max(stage.calmAt, time.now);
    }

    // Traps get their chance at the deletions that the last events caused.
    await time.run(TIMING.graceMs + TIMING.intervalMs);
    for (const replica of cluster.replicas) replica.trap = undefined;
    if (cluster.attachments) cluster.attachments.before = {};
    await time.run(Math.max(0, stage.calmAt - time.now) + 1);
    await cluster.fleet.settle();
    if (!(await time.run(SETTLE_MS, () => unsettled(cluster) === undefined)))
      cluster.fail(`never settled: ${unsettled(cluster)}`);
    await time.run(TIMING.graceMs + TIMING.intervalMs);
    if (cluster.leader !== first) reached.add('event: change of leader');
    return cluster;
  },
};
