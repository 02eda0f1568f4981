import fc from 'fast-check';
import { DEFAULT_KINDS } from '../../../pkg/model/resource.ts';
import type { Simulation } from '../simulate.ts';
import { AS_IF_LARGE, Cluster } from './cluster.ts';
import { FAULTS } from './faults.ts';
import { HAPPENINGS, place } from './happenings.ts';
import type { Allocation } from './servers.ts';

const TIMING = { graceMs: 20_000, intervalMs: 15_000, heartbeatMs: 40_000, forgetAfterMs: 60_000 };
const SETTLE_MS = 10 * 60_000;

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
    const played = { reached: new Set(reached), violations: [...cluster.violations] };
    cluster.end();
    return played;
  },
};
