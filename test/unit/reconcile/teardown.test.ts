import { expect, test } from '@jest/globals';
import { sweep } from '../../../pkg/reconcile/sweep.ts';
import type { StepHook } from '../../../pkg/reconcile/teardown.ts';
import { Program } from '../../sim/program.ts';
import { KILL_TIMEOUT_MS, PLUGIN } from '../../sim/workload.ts';
import type { World } from '../../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from '../given.ts';

function sweepWith(world: World, hook: StepHook) {
  world.stopAgent();
  return world.finish(sweep({ ...new Program(world).machine, hook }, { ...world.settings, named: new Set() }));
}

test('the delay comes first, then the leader with its timeout, then the sidecar, then the rest in order', async () => {
  const { world, first } = await running([{ delayMs: 20_000, sidecar: true, stubborn: true }]);
  orphan(world, first);
  await makePass(world);
  const suspectedAt = world.time.now;
  await timeUntilGone(world, first);

  const { audit } = world.disk;
  expect(audit.map(({ step, resources }) => `${step} ${resources[0].signal ?? ''}`.trim())).toEqual([
    'stop default',
    'stop SIGKILL',
    'stop default',
    'helper',
    'container',
    'sandbox',
    'rules',
    'cni-cache',
    'lease',
  ]);
  const [leader, sidecar] = first.tasks.map(({ signalledAt }) => signalledAt!);
  expect(leader - suspectedAt).toBeCloseTo(MINUTE + 20_000, -3);
  expect(sidecar - leader).toBeCloseTo(KILL_TIMEOUT_MS, -3);
  expect(audit[0].evidence).toContain('a lookup by its ID returned 404 at index 14');
});

test('without a recorded plan, all tasks stop together and get 30 s', async () => {
  const { world, first } = await running([{ sidecar: true, stubborn: true }]);
  orphan(world, first);
  world.disk.ledger = undefined;
  await timeUntilGone(world, first);
  const [term, kill] = world.disk.audit;
  expect(term.resources).toHaveLength(2);
  expect(Date.parse(kill.time) - Date.parse(term.time)).toBe(30_000);
});

test('a failed signal is retried with backoff', async () => {
  const { world, first } = await running();
  orphan(world, first);
  for (let i = 0; i < 4; i++) world.traps.push({ point: 'before effect', skip: 0, does: 'fail' });
  await timeUntilGone(world, first);
  const times = world.disk.audit.filter(({ step }) => step === 'stop').map(({ time }) => Date.parse(time));
  expect(times.slice(1).map((time, i) => time - times[i])).toEqual([1000, 2000, 4000, 8000]);
});

test('a task that survives SIGKILL is Failed, and nothing else of it goes', async () => {
  const { world, first } = await running();
  Object.defineProperty(first.tasks[0].container, 'running', { get: () => true, set: () => undefined });
  orphan(world, first);
  await world.time.run(5 * MINUTE);
  expect(world.stateOf(first)).toBe('Failed Forgotten StepFailed');
  expect(new Set(world.disk.audit.map(({ step }) => step))).toEqual(new Set(['stop']));
});

test('a removal that reports success is Failed when a new observation still finds the resource', async () => {
  const { world, first } = await running();
  Object.defineProperty(first, 'hasCache', { get: () => true, set: () => undefined });
  leaveRemains(world, first);
  const { passResult: last, collected } = await sweepWith(world, () => undefined);
  expect(last.ledger.owners[`nomad/${first.id}`].statuses[0].message).toContain('is still there after its removal');
  expect(collected).toEqual([]);
});

test('each step is one batch across all owners', async () => {
  const { world, workloads } = await running(Array.from({ length: 30 }, () => ({})));
  leaveRemains(world, ...workloads);
  const batches: string[] = [];
  await sweepWith(world, (when, step, owners) => void (when === 'before' && batches.push(`${step} ${owners.length}`)));
  expect(batches).toEqual(['helper 30', 'container 30', 'sandbox 30', 'rules 30', 'cni-cache 30', 'lease 30']);
});

test('sweep gives a failing step three tries, and takes no later step', async () => {
  const { world, first } = await running();
  leaveRemains(world, first);
  let tries = 0;
  await sweepWith(world, (_, step) => {
    if (step === 'rules') throw new Error(`try ${++tries}`);
  });
  expect(tries).toBe(3);
  expect(world.node.remainsOf(first)).toEqual(['rules', 'cache', 'lease']);
});

test('a call that hangs holds up no other owner, and its own goes on after the deadline', async () => {
  const { world, workloads } = await running([{}, {}]);
  leaveRemains(world, ...workloads);
  await makePass(world);
  world.traps.push({ point: 'before effect', skip: 0, does: 'hang' });
  expect(await timeUntilGone(world, workloads[1])).toBeLessThan(MINUTE + 5000);
  expect(world.stateOf(workloads[0])).toBe('Collecting Forgotten Teardown');
  await timeUntilGone(world, workloads[0]);
});

test.each(['unpublish', 'unstage'])('a plugin that takes almost 2 min to %s has not failed', async (slow) => {
  const { world, first } = await running([{ volume: 'data' }, PLUGIN]);
  leaveRemains(world, first);
  let calls = 0;
  await sweepWith(world, async (when, step) => {
    if (when !== 'before' || step !== slow) return;
    calls++;
    await new Promise<void>((done) => world.time.after(119_000, done));
  });
  expect([calls, world.node.remainsOf(first), [...world.node.staged]]).toEqual([1, [], []]);
});

test("after one owner's network step has hung, the others go on only with a new observation", async () => {
  const { world, workloads } = await running([{}, {}]);
  leaveRemains(world, ...workloads);
  await world.time.run(5 * MINUTE, () => world.stateOf(workloads[0]) === 'Suspected Forgotten Grace');
  // Two helpers, a container and a sandbox each, and then the first rules.
  world.traps.push({ point: 'before effect', skip: 8, does: 'hang' });
  await timeUntilGone(world, workloads[1]);
  const times = world.disk.audit
    .filter(({ owner }) => owner.id === workloads[1].id)
    .map(({ time }) => Date.parse(time));
  expect(times.at(-1)! - times[0]).toBeGreaterThan(20_000);
});

test('report mode removes nothing, and does not get in the way of a sweep beside it', async () => {
  const { world, first } = await running([{ delayMs: 2 * MINUTE }], { mode: 'report' });
  orphan(world, first);
  expect(await changesDuring(world)).toBe(0);
  expect(world.stateOf(first)).toBe('Confirmed Forgotten NotEnforced');
  expect((await world.finish(world.sweep())).collected).toHaveLength(1);
});

test('with containers left out of --collect, nothing of a running owner goes', async () => {
  const { world, first } = await running([{}], { collect: new Set(['iptables', 'ip-lease', 'process']) });
  orphan(world, first);
  expect(await changesDuring(world)).toBe(0);
  expect(world.stateOf(first)).toBe('Held Forgotten StillRunning');
});
