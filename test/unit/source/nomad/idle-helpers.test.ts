import { describe, expect, test } from '@jest/globals';
import { podmanOf } from '../../../sim/podman.ts';
import { changesDuring, makePass, MINUTE, running } from '../../given.ts';
import { also } from './given.ts';

describe('idle helpers', () => {
  test('one is a finding, and costs no request, until its kind is named', async () => {
    const { world, first } = await running([{ prestart: true }]);
    expect(await changesDuring(world)).toBe(0);
    expect([world.stateOf(first), world.stateOf({ id: `${first.id}/init` })]).toEqual([
      undefined,
      'Reported IdleHelper Finding',
    ]);
    expect(world.agent!.program.lookups).toBe(0);
  });

  test('one that is not collected costs no write of the ledger after the grace', async () => {
    const { world } = await running([{ prestart: true }]);
    await world.time.run(2 * MINUTE);
    const stored = world.disk.ledger!;
    await world.time.run(10 * MINUTE);
    expect(stored).toContain('"seenMs":60000');
    expect(world.disk.ledger).toBe(stored);
  });

  test.each([true, false])('one is never ended while its task runs again (the server knows: %s)', async (told) => {
    const { world, first } = await running([{ prestart: true }], also('idle-helper'));
    world.client.rerunPrestart(first, 20 * MINUTE);
    world.servers.update(first, { initRuns: told });
    await makePass(world);
    expect(await changesDuring(world)).toBe(0);
    expect(await changesDuring(world)).toBe(1);
    expect([first.running, first.tasks.map(({ logmon }) => logmon !== undefined)]).toEqual([true, [true, false]]);
  });

  test.each([{ runtime: 'container' }, { podman: 'hidden' }] as const)(
    'rule 4: one stays if the host would not show its task running again (%j)',
    async (driver) => {
      const { world, first } = await running([{ prestart: true, ...driver }], also('idle-helper'));
      podmanOf(world).down++;
      world.client.rerunPrestart(first, 60 * MINUTE);
      world.servers.update(first, { initRuns: false });
      await makePass(world);
      expect([await changesDuring(world), world.stateOf({ id: `${first.id}/init` })]).toEqual([0, undefined]);
    },
  );
});
