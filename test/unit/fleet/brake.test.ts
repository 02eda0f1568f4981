import { describe, expect, test } from '@jest/globals';
import { reasonToBrake } from '../../../pkg/fleet/brake.ts';
import type { NodeState } from '../../../pkg/fleet/node-state.ts';
import type { Switch } from '../../../pkg/model/fleet.ts';
import { ledOn } from '../cluster/given.ts';
import { leaveRemains, MINUTE, orphan, running, STORES } from '../given.ts';

const nodes = (count: number, forgotten: number, more: Partial<NodeState> = {}, brake?: Switch) =>
  Array.from({ length: count }, (_, n) => ({
    name: `n${n}`,
    report: { status: { counts: { forgotten }, fleet: { brake } } },
    ...more,
  })) as NodeState[];

describe('the fleet brake', () => {
  test.each([
    [3, 3, false],
    [4, 4, true],
    [4, 39, true],
    [4, 40, false],
    [21, 200, true],
  ])('with forgotten owners on %i of %i nodes is due: %s', (affected, all, isDue) => {
    const reason = reasonToBrake([...nodes(affected, 1), ...nodes(all - affected, 0)], {});
    expect(reason).toEqual(isDue ? expect.stringContaining(`on ${affected} of ${all} nodes: n0, n1`) : undefined);
  });

  test.each([
    ['a silent agent', { stale: {} }],
    ['a controller', { isController: true }],
    ['a report that is not valid', { report: undefined }],
  ] as [string, Partial<NodeState>][])('counts %s neither for itself nor against itself', (_, more) => {
    expect(reasonToBrake([...nodes(3, 1), ...nodes(5, 1, more)], {})).toBeUndefined();
    expect(reasonToBrake([...nodes(4, 1), ...nodes(100, 0, more)], {})).toContain('4 of 4');
  });

  test('counts the last report of an agent that has just crashed', () => {
    const crashed = { stale: { reason: 'AgentCrashed' } } as Partial<NodeState>;
    expect(reasonToBrake(nodes(4, 1, crashed), {})).toContain('4 of 4');
  });

  test('counts only the reports of agents that have read its last release', () => {
    const brake = { isOn: false, at: '2026-01-01T00:00:00Z' };
    expect(reasonToBrake(nodes(5, 1), { brake })).toBeUndefined();
    expect(reasonToBrake(nodes(5, 1, {}, brake), { brake })).toContain('5 of 5');
  });
});

describe.each(STORES)('the controller, in the %s store,', (store) => {
  async function tripped(mode: 'report' | 'enforce' = 'enforce') {
    const given = await ledOn(store)([{}], { mode });
    given.cluster.fleet.forgetOn(4);
    await given.deleted(5000);
    return { ...given, brake: async () => (await given.cluster.store.readControl()).brake };
  }

  test.each(['report', 'enforce'] as const)('engages the brake in %s mode, and never releases it', async (mode) => {
    const { deleted, brake } = await tripped(mode);
    const engaged = await brake();
    expect(engaged).toMatchObject({ isOn: true, by: 'controller', reason: expect.stringContaining('d, e, f, g') });
    await deleted(12 * MINUTE);
    expect(await brake()).toEqual(engaged);
  });

  test('deletes no registration under the brake', async () => {
    const { cluster, first, end, deleted } = await tripped();
    end(first);
    expect([await deleted(5 * MINUTE), cluster.stateOf(first.id)]).toEqual([[], 'Held Terminated FleetBrake']);
    await cluster.fleet.resume();
    expect(await deleted(MINUTE)).toEqual(['registration 0']);
  });

  test('engages it again after a release only for owners that are forgotten later', async () => {
    const { cluster, deleted, brake } = await tripped();
    await cluster.fleet.resume();
    await deleted(2 * MINUTE);
    expect(await brake()).toMatchObject({ isOn: false });
    cluster.fleet.forgetOn(4);
    await deleted(5000);
    expect(await brake()).toMatchObject({ isOn: true });
  });
});

test.each(STORES)(
  "an agent's report in the %s store counts its running owners that turned Forgotten",
  async (reports) => {
    const { world, workloads } = await running([{}, {}, {}], { reports, mode: 'report' });
    const count = async (ms: number) => {
      await world.time.run(ms);
      const [{ report }] = await world.storeVia(async () => undefined).readNodes();
      return report?.status.counts.forgotten;
    };
    orphan(world, workloads[0], workloads[1]);
    leaveRemains(world, workloads[2]);
    expect([await count(MINUTE), await count(11 * MINUTE)]).toEqual([2, 0]);
  },
);
