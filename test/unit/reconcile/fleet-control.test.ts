import { describe, expect, test } from '@jest/globals';
import type { Switch } from '../../../pkg/model/fleet.ts';
import { EMPTY_LEDGER, type Ledger } from '../../../pkg/model/ledger.ts';
import { DEFAULT_KINDS } from '../../../pkg/model/resource.ts';
import { withControl } from '../../../pkg/reconcile/fleet-control.ts';
import { cutOff, deleteControl, resumeFleet, turnOn } from '../../sim/fleet-events.ts';
import type { World } from '../../sim/world.ts';
import { leaveRemains, MINUTE, running, STORES, timeUntilGone } from '../given.ts';
import { changesSoon, during, reportedOrphan } from './given.ts';

const HOLDS = { pause: 'Held Forgotten FleetPaused', brake: 'Held Forgotten FleetBrake' };
const WITH_DIRECTORIES = new Set([...DEFAULT_KINDS, 'directory']);

/** Approves the node's only leak as its report shows it. */
async function approve(world: World): Promise<void> {
  const store = world.storeVia(async () => undefined);
  const [node] = await store.readNodes();
  const [{ spec, status }] = node.leaks;
  const shown = { verdict: status.reason, releases: status.releases, firstSeen: status.firstSeen };
  world.oracle.approved.add(world.node.workloads[0]);
  if (status.releases.includes('FleetBrake')) world.oracle.fleet.approvedPastBrake.add(world.node.workloads[0]);
  await store.send(node, [{ action: 'approve', owner: spec.owner, shown }], { by: 'ana' });
}

describe.each(STORES)('in the %s store', (reports) => {
  describe.each(['pause', 'brake'] as const)("the fleet's %s", (name) => {
    test('holds a running leak, says who gave it, and ends when the fleet is resumed', async () => {
      const { world, first, taken, give } = await reportedOrphan({ reports });
      await give(turnOn(world, name));
      expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, HOLDS[name]]);
      expect(world.lastLook!.ledger.owners[`nomad/${first.id}`].statuses[0].message).toMatch(/ by ana at 2026-/);
      expect(taken).toMatchObject([{ command: `${name}-fleet`, by: 'ana' }]);
      await resumeFleet(world);
      await timeUntilGone(world, first);
    });

    test('outlasts a restart while the store is down', async () => {
      const { world, first, give, restart } = await reportedOrphan({ reports });
      await give(turnOn(world, name));
      cutOff(world, 60 * MINUTE);
      await restart();
      expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, HOLDS[name]]);
    });

    test('does not end when its record is deleted', async () => {
      const { world, first, give, restart } = await reportedOrphan({ reports });
      await give(turnOn(world, name));
      deleteControl(world);
      await restart();
      expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, HOLDS[name]]);
    });

    test('is read before the first pass, also from a slow store', async () => {
      const { world, first, give } = await reportedOrphan({ reports, graceMs: 5000, mode: 'report' });
      await world.time.run(MINUTE);
      world.stopAgent();
      await give(turnOn(world, name));
      world.settings.mode = 'enforce';
      world.storeDelayMs = 1000;
      world.startAgent();
      expect([await changesSoon(world), first.running]).toEqual([0, true]);
    });

    test('stops a signal that a sweep has queued', async () => {
      const { world, first, give } = await reportedOrphan({ reports, mode: 'report' });
      void world.sweep();
      await during(world, 'before effect', 'stall');
      await give(turnOn(world, name));
      expect([await changesSoon(world), first.running]).toEqual([0, true]);
    });

    test("stops the agent's own signal before the ledger can be written", async () => {
      const { world, first, give } = await reportedOrphan({ reports });
      await during(world, 'before effect', 'stall');
      world.disk.full++;
      await give(turnOn(world, name));
      expect([await changesSoon(world), first.running]).toEqual([0, true]);
    });

    test('beats an approval that was given before it, and that the agent reads with it', async () => {
      const { world, first, give } = await reportedOrphan({ reports, mode: 'report' });
      world.stopAgent();
      await approve(world);
      await give(turnOn(world, name));
      world.startAgent();
      expect([await changesSoon(world), first.running]).toEqual([0, true]);
    });
  });

  test('a pause of the fleet that began and ended while the agent was down cancels an approval', async () => {
    const { world, first, give } = await reportedOrphan({ reports, mode: 'report' });
    world.stopAgent();
    await approve(world);
    await give(turnOn(world, 'pause'));
    await give(resumeFleet(world));
    world.startAgent();
    expect([await changesSoon(world), first.running]).toEqual([0, true]);
    await give(approve(world));
    expect(first.running).toBe(false);
  });

  test('an approval that is given while the fleet is paused does not count afterwards', async () => {
    const { world, first, give } = await reportedOrphan({ reports, mode: 'report' });
    await give(turnOn(world, 'pause'));
    await give(approve(world));
    await give(resumeFleet(world));
    expect([await changesSoon(world), first.running]).toEqual([0, true]);
  });

  test('a pause of the fleet cancels an approval whose teardown has begun', async () => {
    const { world, first, give } = await reportedOrphan({ reports, mode: 'report' });
    await approve(world);
    await during(world, 'before effect', 'stall');
    await give(turnOn(world, 'pause'));
    await world.time.run(5000);
    await give(resumeFleet(world));
    expect([await changesSoon(world), first.running]).toEqual([0, true]);
  });

  test('an approval that names the fleet brake removes that leak', async () => {
    const { world, first, give } = await reportedOrphan({ reports });
    await give(turnOn(world, 'brake'));
    await approve(world);
    await timeUntilGone(world, first, MINUTE);
  });

  test('the fleet brake keeps the directory of a dead owner, and nothing else of it', async () => {
    const { world, first } = await running([{}], { reports, collect: WITH_DIRECTORIES });
    await turnOn(world, 'brake');
    leaveRemains(world, first);
    await timeUntilGone(world, first);
    await world.time.run(3 * MINUTE);
    expect([first.hasDirectory, world.stateOf(first)]).toEqual([true, HOLDS.brake]);
    await resumeFleet(world);
    await world.time.run(MINUTE);
    expect([first.hasDirectory, world.oracle.violations]).toEqual([false, []]);
  });

  test('the fleet brake stops the deletion of a directory that a sweep has queued', async () => {
    const { world, first } = await running([{}], { reports });
    leaveRemains(world, first);
    await timeUntilGone(world, first);
    await world.time.run(MINUTE);
    world.settings.collect = WITH_DIRECTORIES;
    world.settings.mode = 'report';
    void world.sweep();
    await during(world, 'before effect', 'stall');
    await turnOn(world, 'brake');
    expect([await changesSoon(world), first.hasDirectory]).toEqual([0, true]);
  });
});

describe('a switch from a restored store', () => {
  const set = (isOn: boolean, hour: number): Switch => ({ isOn, at: `2026-01-01T0${hour}:00:00.000Z` });
  const after = (known: Switch, pause: Switch) =>
    withControl({ ...EMPTY_LEDGER, fleet: { pause: known } }, { pause }).ledger.fleet?.pause;

  test('does not end a later pause', () => expect(after(set(true, 2), set(false, 1))).toEqual(set(true, 2)));
  test('does not make a pause older', () => expect(after(set(true, 2), set(true, 1))).toEqual(set(true, 2)));
  test('pauses, however old it is', () => expect(after(set(false, 2), set(true, 1))).toEqual(set(true, 1)));
});

test('what was forgotten before a release of the fleet brake does not count for that brake again', () => {
  const forgotten = [{ source: 'nomad', key: 'nomad/a', at: 0 }];
  const before: Ledger = { ...EMPTY_LEDGER, forgotten, fleet: { brake: { isOn: true, at: '2026-01-01T01:00:00Z' } } };
  const { ledger, taken } = withControl(before, { brake: { isOn: false, at: '2026-01-01T02:00:00Z', by: 'ana' } });
  expect(ledger.forgotten).toEqual([{ ...forgotten[0], released: true }]);
  expect(taken).toMatchObject([{ command: 'release-fleet-brake', by: 'ana' }]);
});
