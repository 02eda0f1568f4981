import { expect, test } from '@jest/globals';
import { EMPTY_LEDGER, type Ledger } from '../../../pkg/model/ledger.ts';
import { decodeLedger, encodeLedger } from '../../../pkg/reconcile/ledger-format.ts';
import { addStoreMetrics } from '../../../pkg/report/metrics.ts';
import { leaveRemains, makePass, MINUTE, orphan, running, say } from '../given.ts';
import { metricsOf } from './given.ts';

test('leak gauges appear with the first good pass, and a blind pass keeps their counts', async () => {
  const { world, first } = await running([{}], { mode: 'report' });
  const { series } = metricsOf(world);
  const gauges = async () => (await series()).filter((line) => /^allocgc_(leak|shadowed|brake|oldest|last)/.test(line));
  world.servers.distortions.noLeader++;
  await makePass(world);
  expect(await gauges()).toEqual([]);

  world.servers.distortions.noLeader--;
  await makePass(world);
  expect(await series()).toEqual(
    expect.arrayContaining([
      'allocgc_leaked_resources{source="nomad",kind="container"} 0',
      'allocgc_blind{source="nomad",reason="NoLeader"} 0',
    ]),
  );

  orphan(world, first);
  await makePass(world);
  world.servers.distortions.noLeader++;
  await makePass(world);
  expect(await series()).toEqual(
    expect.arrayContaining([
      'allocgc_leaked_resources{source="nomad",kind="container"} 2',
      'allocgc_leaks{source="nomad",phase="Suspected",reason="Forgotten"} 1',
      'allocgc_blind{source="nomad",reason="NoLeader"} 1',
    ]),
  );
});

test('a suspect that is wanted again is counted as cleared', async () => {
  const { world, first } = await running();
  const { series } = metricsOf(world);
  const before = world.servers.snapshot();
  orphan(world, first);
  await makePass(world);
  world.servers.state = before;
  await world.time.run(MINUTE);
  expect(await series()).toContain('allocgc_suspects_cleared_total 1');
});

test("a leak under an operator's hold or pause is counted as a leak, and not as overdue", async () => {
  const { world, workloads } = await running([{}, {}], { mode: 'report' });
  const { series } = metricsOf(world);
  const gauges = async () => {
    await makePass(world);
    const lines = await series();
    const sum = (name: string) =>
      lines
        .filter((line) => line.split(/[{ ]/)[0] === `allocgc_${name}`)
        .map((line) => Number(line.split(' ')[1]))
        .reduce((a, b) => a + b);
    return [sum('leaks'), sum('overdue_leaks'), sum('oldest_overdue_leak_age_seconds') > 0, sum('paused')];
  };
  const store = (change: (ledger: Ledger) => Ledger) => {
    world.disk.ledger = encodeLedger(change(decodeLedger(world.disk.ledger!)!));
  };
  leaveRemains(world, ...workloads);
  expect(await gauges()).toEqual([2, 0, false, 0]);
  await world.time.run(5 * MINUTE);
  expect(await gauges()).toEqual([2, 2, true, 0]);
  const key = `nomad/${workloads[0].id}`;
  store((ledger) => ({ ...ledger, owners: { ...ledger.owners, [key]: { ...ledger.owners[key], hold: true } } }));
  expect(await gauges()).toEqual([2, 1, true, 0]);
  store((ledger) => ({ ...ledger, paused: true }));
  expect(await gauges()).toEqual([2, 0, false, 1]);
});

test.each(['report', 'enforce'] as const)(
  'each removal is counted once, whether the agent in %s mode or a sweep beside it made it',
  async (mode) => {
    const { world, workloads } = await running([{}, {}], { mode });
    const { series } = metricsOf(world);
    const containers = async () => {
      await world.time.run(5 * MINUTE);
      return (await series()).find((line) => line.includes('total{kind="container",result="success"}'))?.split(' ')[1];
    };
    await makePass(world);
    orphan(world, ...workloads);
    await world.finish(world.sweep(workloads[0]));
    expect(world.node.remainsOf(workloads[0])).toEqual([]);
    expect(await containers()).toBe(mode === 'report' ? '2' : '4');
    expect(await containers()).toBe(mode === 'report' ? '2' : '4');
  },
);

const ON = { isOn: true, at: '2026-01-01T00:00:00.000Z' };

test("the fleet's pause and brake show after a blind pass too, and a pause of the fleet is not the node's own", async () => {
  const { world } = await running();
  const { series } = metricsOf(world);
  const switches = async (fleet: Ledger['fleet']) => {
    await say(world, (ledger) => ({ ...ledger, fleet }));
    await makePass(world);
    return (await series()).filter((line) => /^allocgc_(fleet|paused)/.test(line)).join(', ');
  };
  world.servers.distortions.noLeader++;
  expect(await switches({ pause: ON })).toBe('allocgc_paused 0, allocgc_fleet_paused 1, allocgc_fleet_brake_engaged 0');
  expect(await switches({ brake: ON })).toBe('allocgc_paused 0, allocgc_fleet_paused 0, allocgc_fleet_brake_engaged 1');
});

test('a pause of the fleet shows before the next pass, but never on a controller that stands by', async () => {
  const { world } = await running();
  const metrics = metricsOf(world);
  const commanded = async () => {
    metrics.listener.commanded!([{ command: 'pause-fleet' }], { ...EMPTY_LEDGER, fleet: { pause: ON } });
    return (await metrics.series()).filter((line) => line.startsWith('allocgc_fleet_paused'));
  };
  expect(await commanded()).toEqual(['allocgc_fleet_paused 1']);
  metrics.forget();
  expect(await commanded()).toEqual([]);
  await makePass(world);
  expect(await commanded()).toEqual(['allocgc_fleet_paused 1']);
});

test("only a process that follows a store says whether it can read the fleet's commands", async () => {
  const { registry, series } = metricsOf((await running()).world);
  let isFollowing: boolean | undefined;
  addStoreMetrics(registry, () => isFollowing);
  const values = [];
  for (isFollowing of [undefined, true, false, undefined])
    values.push((await series()).find((line) => line.startsWith('allocgc_fleet_commands_readable'))?.split(' ')[1]);
  expect(values).toEqual([undefined, '1', '0', undefined]);
});
