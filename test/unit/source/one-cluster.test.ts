import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { KUBERNETES } from '../../sim/kubernetes.ts';
import { Program } from '../../sim/program.ts';
import { NOMAD } from '../../sim/scheduler.ts';
import { SWARM } from '../../sim/swarm.ts';
import { World } from '../../sim/world.ts';
import { leaveRemains, MINUTE } from '../given.ts';

afterEach(() => jest.restoreAllMocks());

/** Another cluster answers the requests for which `isOthers` holds. They are counted from 0. */
function shareAddress({ servers }: World, isOthers: (request: number) => boolean) {
  const { ask } = Program.prototype;
  let requests = 0;
  return jest.spyOn(Program.prototype, 'ask').mockImplementation(function (this: Program, reply, ...rest) {
    const shared = () => {
      servers.distortions.otherRegion = Number(isOthers(requests++));
      const answer = reply();
      servers.distortions.otherRegion = 0;
      return answer;
    };
    return ask.call(this, shared, ...rest);
  });
}

describe.each([NOMAD, SWARM, KUBERNETES])('rule 11: a new agent on $name adopts its own cluster', (scheduler) => {
  test.each([1, 2, 3, 4])('when the address led to another for the first %i requests', async (count) => {
    const world = new World(1, {}, scheduler);
    const workload = await world.run();
    leaveRemains(world, workload);
    world.servers.collectGarbage();
    const asked = shareAddress(world, (request) => request < count);
    expect(world.node.remainsOf(workload)).not.toEqual([]);
    world.startAgent();
    await world.time.run(10 * MINUTE);
    expect(asked.mock.calls.length).toBeGreaterThan(count);
    expect(Object.values(world.lastLook!.ledger.clusters)).toEqual([expect.stringMatching(/global|ours/)]);
    expect(world.node.remainsOf(workload)).toEqual([]);
  });
});
