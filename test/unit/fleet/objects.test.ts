import { describe, expect, test } from '@jest/globals';
import { PortWarnings } from '../../../pkg/fleet/kubernetes/port-warnings.ts';
import { Refused } from '../../../pkg/fleet/refused.ts';
import { Reporter } from '../../../pkg/fleet/reporter.ts';
import { EMPTY_LEDGER, type Ledger } from '../../../pkg/model/ledger.ts';
import { paused, withHold } from '../../../pkg/reconcile/operator-commands.ts';
import { WakeTimer } from '../../../pkg/reconcile/wake-timer.ts';
import { ApiServer } from '../../sim/api-server.ts';
import { EPOCH } from '../../sim/servers.ts';
import type { Job } from '../../sim/workload.ts';
import { QUIET, REPORTING, type Settings } from '../../sim/world.ts';
import { led } from '../cluster/given.ts';
import { leaveRemains, MINUTE, running, say } from '../given.ts';

async function reported(settings: Partial<Settings> = {}, job?: Partial<Job>) {
  const { world, first } = await running([job ?? {}], { mode: 'report', reports: 'kubernetes', ...settings });
  if (job) world.client.failRestore(first, true);
  else leaveRemains(world, first);
  await world.time.run(35_000);
  const leak = () => world.api.all('leaks')[0];
  const patch = (spec: object) => (world.api.say('leaks', leak(), spec), world.time.run(3000));
  const events = () => world.api.all('events').map(({ type, reason }) => `${type} ${reason}`);
  return { world, first, leak, patch, events };
}

describe('when a leak is due', () => {
  test('is written once, and is when it turns Confirmed', async () => {
    const { world, leak } = await reported({ graceMs: 20 * MINUTE });
    const { metadata, status } = leak();
    await world.time.run(19 * MINUTE);
    expect([status.phase, leak().metadata.resourceVersion]).toEqual(['Suspected', metadata.resourceVersion]);
    await world.time.run(2 * MINUTE);
    expect(leak().status.phase).toBe('Confirmed');
    expect(Math.abs(Date.parse(leak().status.dueAt) - Date.parse(status.dueAt))).toBeLessThanOrEqual(2000);
  });

  test('moves by the time in which no agent ran', async () => {
    const { world, leak } = await reported({ graceMs: 20 * MINUTE });
    const before = Date.parse(leak().status.dueAt);
    world.stopAgent();
    await world.time.run(30 * MINUTE);
    world.startAgent();
    await world.time.run(10_000);
    expect(Math.round((Date.parse(leak().status.dueAt) - before) / MINUTE)).toBe(30);
  });

  test('gives way to the reason of a hold', async () => {
    const { leak, patch } = await reported();
    expect(leak().status).not.toHaveProperty('heldBy');
    await patch({ hold: true });
    expect([leak().status.heldBy, leak().status.dueAt]).toEqual(['OperatorHold', undefined]);
  });
});

describe('events', () => {
  test('tell each hold, release and approval once', async () => {
    const { world, first, patch, events } = await reported({ graceMs: 60 * MINUTE });
    for (const hold of [true, false, true, false]) await patch({ hold });
    world.oracle.approved.add(first);
    await patch({ approved: true });
    await world.time.run(5 * MINUTE);
    const held = ['Held', 'Released'];
    const reasons = [...held, ...held, 'Approved', 'Confirmed', 'Collected'];
    expect(events()).toEqual(reasons.map((reason) => `Normal ${reason}`));
    expect(world.api.all('events')[0].message).toMatch(/^OperatorHold by kubectl-patch: /);
  });

  test("warn of allocgc's own hold, and tell the commands that are given on the node", async () => {
    const { world, first, events } = await reported({}, { system: true });
    for (const amend of [
      paused,
      (one: Ledger) => withHold(one, [first.id], true),
      (one: Ledger) => withHold(one, [first.id], false),
    ]) {
      await say(world, amend);
      await world.time.run(MINUTE);
    }
    expect(events()).toEqual(['Warning Held', 'Normal Held', 'Normal Held', 'Normal Released', 'Normal Held']);
    const reasons = world.api.all('events').map(({ message }) => message.split(':')[0]);
    expect(reasons.slice(0, 3)).toEqual(['OnlyCopy', 'Paused', 'OperatorHold']);
  });
});

describe('a pod whose port is taken', () => {
  const pod = { source: 'kubernetes', id: 'uid', name: 'web', namespace: 'shop' };
  const owner = { source: 'kubernetes', id: 'old', name: 'secret-name', namespace: 'other' };
  const status = { phase: 'Held', blocks: [{ port: 8080, owner: pod }] };
  const ledger = { ...EMPTY_LEDGER, owners: { old: { owner, statuses: [status] } } } as unknown as Ledger;
  const pass = (warnings: PortWarnings, minute: number) =>
    Promise.all(warnings.writes(ledger, EPOCH + minute * MINUTE).map((write) => write()));

  test("is warned before each warning expires, and is not told the other workload's name", async () => {
    const server = new ApiServer();
    const warnings = new PortWarnings(
      server.client(() => Promise.resolve()),
      'node',
    );
    for (let minute = 0; minute <= 60; minute++) await pass(warnings, minute);
    const [{ about, message }] = server.all('events');
    expect([server.writes, about]).toEqual([
      3,
      { apiVersion: 'v1', kind: 'Pod', name: 'web', namespace: 'shop', uid: 'uid' },
    ]);
    expect(message).toMatch(/^host port 8080 on node /);
    expect(message).not.toMatch(/secret-name|other/);
  });

  test.each([
    ['is tried again after a lost request', new Error('lost'), 1],
    ['is not tried again at once after a refusal', new Refused('other', 'forbidden'), 0],
  ])('%s', async (_, error, left) => {
    const warnings = new PortWarnings(
      new ApiServer().client(() => Promise.reject(error)),
      'node',
    );
    await expect(pass(warnings, 0)).rejects.toBe(error);
    expect(warnings.writes(ledger, EPOCH + MINUTE)).toHaveLength(left);
  });
});

describe('a report is not Ready', () => {
  async function ready() {
    const { cluster, deleted } = await led([], { intervalMs: 30_000 });
    const { time, api, random } = cluster;
    api.hasNode = () => true;
    const clock = { wall: () => EPOCH + time.now, monotonic: () => time.now, after: time.after.bind(time), random };
    const start = async () => {
      const agent = new Reporter(cluster.store, { ...REPORTING, sources: [] }, clock, QUIET);
      const stop = new AbortController();
      void agent.start(new WakeTimer(clock), stop.signal);
      agent.listener.commanded!([], EMPTY_LEDGER);
      agent.listener.passed!({ answers: [] } as never, 0);
      await deleted(3000);
      return { agent, stop };
    };
    const readiness = () => {
      const [{ status, reason }] = api.objects.get('nodereports/node')!.status.conditions;
      return `${status} ${reason}`;
    };
    const first = await start();
    expect(readiness()).toBe('True PassSucceeded');
    return { api, deleted, start, readiness, ...first };
  }
  const crashed = { name: 'allocgc-x', namespace: 'allocgc', node: 'node', isRunning: false, exitCode: 137 };

  test('from the stop of its agent to the first pass of the next', async () => {
    const { agent, stop, deleted, start, readiness } = await ready();
    void agent.signOff(stop.signal);
    stop.abort();
    await deleted(1000);
    expect(readiness()).toBe('False AgentStopped');
    await start();
    expect(readiness()).toBe('True PassSucceeded');
  });

  test("while its agent's pod crashes", async () => {
    const { api, stop, deleted, start, readiness } = await ready();
    stop.abort();
    api.agentPods = [crashed];
    await deleted(35_000);
    expect(readiness()).toBe('False AgentCrashed');
    const { metadata } = api.objects.get('nodereports/node')!;
    await deleted(10 * MINUTE);
    expect(api.objects.get('nodereports/node')!.metadata).toEqual(metadata);
    await deleted(10 * MINUTE);
    expect(readiness()).toBe('False AgentSilent');
    api.agentPods = [{ ...crashed, isRunning: true }];
    await start();
    expect(readiness()).toBe('True PassSucceeded');
  });

  test('because of an ended pod, only if no other runs on that node', async () => {
    const { api, deleted, readiness } = await ready();
    api.agentPods = [crashed, { ...crashed, name: 'allocgc-enforcer-x', isRunning: true }];
    await deleted(2 * MINUTE);
    expect(readiness()).toBe('True PassSucceeded');
  });
});
