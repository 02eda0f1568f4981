import { describe, expect, test } from '@jest/globals';
import { WEB } from '../../sim/workload.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, running } from '../given.ts';

describe('rule 3: any other user is a veto', () => {
  test("a dead owner's lease stays while another's interface holds the address, and its own rules go", async () => {
    const { world, workloads } = await running([{}, { network: 'custom' }]);
    const [dead, successor] = workloads;
    leaveRemains(world, dead);
    dead.sandbox = undefined;
    successor.address = dead.address;
    await world.time.run(5 * MINUTE);
    expect(world.node.remainsOf(dead)).toEqual(['lease']);
    expect(world.node.forwarded).toContain(successor.address);
    expect(world.stateOf(dead)).toBe('Held Forgotten InUse');
  });

  test('forward rules stay for an address that has no lease in a known pool', async () => {
    const { world, first } = await running([{ network: 'custom' }]);
    Object.assign(first, { hasCache: false, hasRules: false });
    expect(await changesDuring(world)).toBe(0);
  });

  test('unused forward rules wait while an allocation is about to join a network of its own', async () => {
    const { world } = await running();
    world.node.forwarded.add('10.90.0.2');
    world.client.schedule({ ...WEB, network: 'custom', port: 9000 }, 10 * MINUTE);
    expect(await changesDuring(world)).toBe(0);
  });

  test('an empty lease goes after the grace, under the lock', async () => {
    const { world } = await running();
    world.node.leases.set('172.26.64.9', undefined);
    await makePass(world);
    expect(await changesDuring(world, MINUTE - 100)).toBe(0);
    expect(await changesDuring(world, 1000)).toBe(1);
    expect(world.oracle.violations).toEqual([]);
  });
});
