import { expect, test } from '@jest/globals';
import { paused } from '../../../pkg/reconcile/operator-commands.ts';
import { HOOK_MS, hookRunsOf, SECRET } from '../../sim/kubernetes-stop.ts';
import { KUBERNETES } from '../../sim/kubernetes.ts';
import { operatorSays } from '../../sim/operator-events.ts';
import { type Job, KILL_TIMEOUT_MS, type Workload } from '../../sim/workload.ts';
import type { World } from '../../sim/world.ts';
import { changesDuring, MINUTE, orphan, running, timeUntilGone } from '../given.ts';
import { during, resume } from './given.ts';

async function deleted(...jobs: Partial<Job>[]) {
  const given = await running(jobs, {}, KUBERNETES);
  orphan(given.world, ...given.workloads);
  return given;
}

/** Each hook and signal of a pod, with the whole seconds since the first. */
function stepsOf({ disk }: World, { id }: Workload): string[] {
  const records = disk.audit.filter(({ step, owner }) => step === 'stop' && owner.id === id);
  return records.flatMap(({ time, resources }) => {
    const seconds = Math.floor((Date.parse(time) - Date.parse(records[0].time)) / 1000);
    return resources.map(({ detail, signal }) => `${seconds} ${detail.split('-')[0]} ${signal}`);
  });
}

async function untilHook(world: World, { tasks }: Workload, runs = 1): Promise<void> {
  expect(await world.time.run(10 * MINUTE, () => hookRunsOf(tasks[0]).length === runs)).toBe(true);
}

const EXEC = 'preStop exec hook';

test.each<[string, Partial<Job>, string[]]>([
  ['a hook comes before the signal', { preStop: 'exec' }, [`0 leader ${EXEC}`, '1 leader default']],
  ['a hook that fails does not block it', { preStop: 'fails' }, [`0 leader ${EXEC}`, '1 leader default']],
  [
    'a sleep uses up a part of the period',
    { preStop: 'sleep', stubborn: true },
    ['0 leader preStop sleep hook', '1 leader default', '4 leader SIGKILL'],
  ],
  [
    'after a hook that hangs, every container is signalled, and gets 2 s',
    { preStop: 'hangs', stubborn: true, sidecar: true },
    [`0 leader ${EXEC}`, `0 sidecar ${EXEC}`, '4 leader default', '4 sidecar default', '6 leader SIGKILL'],
  ],
  [
    "a sidecar's hook starts at once, and its signal waits for its turn",
    { preStop: 'exec', stubborn: true, sidecar: true },
    [`0 leader ${EXEC}`, `0 sidecar ${EXEC}`, '1 leader default', '4 leader SIGKILL', '4 sidecar default'],
  ],
])('%s', async (_, job, steps) => {
  const { world, first } = await deleted(job);
  await timeUntilGone(world, first);
  expect(stepsOf(world, first)).toEqual(steps);
});

test('the audit log tells that a hook failed, and nothing of its command', async () => {
  const { world, first } = await deleted({ preStop: 'fails' });
  await timeUntilGone(world, first);
  expect(world.disk.audit[1].evidence).toContain(`the ${EXEC} of leader failed: its command exited with status 1`);
  expect(JSON.stringify(world.disk)).not.toContain(SECRET);
});

test('a hook that hangs holds up neither the host lock nor another pod', async () => {
  const { world, workloads } = await deleted({ preStop: 'hangs' }, {});
  await untilHook(world, workloads[0]);
  expect(await timeUntilGone(world, workloads[1])).toBeLessThan(KILL_TIMEOUT_MS / 2);
  await world.time.run(1);
  expect([workloads[0].running, world.hostLock.held]).toEqual([true, false]);
});

test('a pod that is wanted again after its hook gets no signal', async () => {
  const { world, first } = await running([{ preStop: 'exec' }], {}, KUBERNETES);
  const record = { ...world.servers.of(first)! };
  orphan(world, first);
  await untilHook(world, first);
  world.servers.state.placements.set(first.id, record);
  expect([await changesDuring(world), first.running]).toEqual([0, true]);
});

test('no hook starts after a pause that comes while its step is under way', async () => {
  const { world, first } = await deleted({ preStop: 'exec' });
  await during(world, 'before effect', 'stall');
  await world.finish(operatorSays(world, paused, () => (world.oracle.paused = true)));
  expect([await changesDuring(world), stepsOf(world, first), first.running]).toEqual([0, [`0 leader ${EXEC}`], true]);
  expect([hookRunsOf(first.tasks[0]), world.oracle.violations]).toEqual([[], []]);
});

test('after a pause no signal follows the hook, and after the pause a hook that still runs is not started twice', async () => {
  const { world, first } = await deleted({ preStop: 'hangs' });
  await untilHook(world, first);
  await world.finish(operatorSays(world, paused, () => (world.oracle.paused = true)));
  expect(await changesDuring(world, 2500)).toBe(0);
  await resume(world);
  world.agent!.reconciler.timer.wake(0);
  expect(await timeUntilGone(world, first)).toBeGreaterThanOrEqual(KILL_TIMEOUT_MS);
  expect(hookRunsOf(first.tasks[0])).toHaveLength(1);
});

test('a sweep beside the agent does not run the hook a second time', async () => {
  const { world, first } = await deleted({ preStop: 'hangs' });
  await untilHook(world, first);
  await world.finish(world.sweep());
  expect([hookRunsOf(first.tasks[0]).length, first.running, world.oracle.violations]).toEqual([1, false, []]);
});

test('a hook that a restart of the agent cut off runs once more, and no more than that', async () => {
  const { world, first } = await deleted({ preStop: 'exec' });
  for (const runs of [1, 2]) {
    await untilHook(world, first, runs);
    await world.time.run(HOOK_MS / 2);
    world.stopAgent();
    world.startAgent();
  }
  await timeUntilGone(world, first);
  expect(stepsOf(world, first).map((step) => step.replace(/^\d+ leader /, ''))).toEqual([EXEC, EXEC, 'default']);
});
