import { expect, test } from '@jest/globals';
import { EMPTY_LEDGER } from '../../../pkg/model/ledger.ts';
import { SourcePlanner } from '../../../pkg/reconcile/source-planner.ts';
import { makePass, MINUTE, orphan, runningOnBoth } from '../given.ts';

/** Two processes with one ledger and one clock. Swarm always has a leak, and Nomad has one when a pass says so. */
async function twoProcesses(ledger = EMPTY_LEDGER) {
  const { nomad: nomadWorld, swarm: swarmWorld, allocation, task } = await runningOnBoth();
  const [healthy] = nomadWorld.lastLook!.answers;
  orphan(nomadWorld, allocation);
  orphan(swarmWorld, task);
  await makePass(nomadWorld);
  const [leaking, swarm] = nomadWorld.lastLook!.answers;

  const sources = [leaking, swarm].map(({ source }) => ({ name: source, needs: [] }));
  const time = { now: 10_000 };
  const clock = { monotonic: () => time.now, wall: () => time.now };
  const policy = { mode: 'enforce', graceMs: MINUTE, collect: new Set(), maxBackoffMs: MINUTE };
  const process = () => {
    const planner = new SourcePlanner(sources as never, clock as never, policy as never, MINUTE);
    return (serverAnswer) => {
      const source = sources.find(({ name }) => name === serverAnswer.source);
      const host = { resources: [], notes: [] };
      const facts = { source, host, serverAnswer, before: ledger, outcomes: [], busy: new Set(), approve: new Set() };
      ({ ledger } = planner.plan(facts as never, ledger));
    };
  };
  const waitedMs = () => Object.values(ledger.owners).find(({ owner }) => owner.id === allocation.id)?.wait?.seenMs;
  return { agent: process(), sweep: process(), time, healthy, leaking, swarm, waitedMs };
}

test.each([1, 2, 3])(
  'rule 5: no time counts from before a wait that another process began with %i writes in the same millisecond',
  async (writes) => {
    const { agent, sweep, time, healthy, leaking, swarm, waitedMs } = await twoProcesses();
    sweep(healthy);
    time.now += 2000;
    sweep(swarm);
    for (let write = 0; write < writes; write++) agent(leaking);
    expect(waitedMs()).toBe(0);

    time.now += 500;
    sweep(leaking);
    expect(waitedMs()).toBeCloseTo(500, -1);
    expect(waitedMs()).toBeLessThanOrEqual(500);
  },
);

test('time counts again after a reboot, which sets the monotonic clock back', async () => {
  const { agent, sweep, time, leaking, waitedMs } = await twoProcesses({ ...EMPTY_LEDGER, tickedAt: 600 * MINUTE });
  for (const process of [agent, sweep, agent, sweep]) {
    process(leaking);
    time.now += 1000;
  }
  expect(waitedMs()).toBe(2000);
});
