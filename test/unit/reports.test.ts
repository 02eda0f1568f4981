import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { diskSpace } from '../../pkg/inspect/source-checks.ts';
import type { Ledger } from '../../pkg/model/ledger.ts';
import { decodeLedger, encodeLedger } from '../../pkg/reconcile/ledger-format.ts';
import { auditLog } from '../../pkg/report/audit-log.ts';
import { boundedLog, changeLog, createLogger } from '../../pkg/report/log.ts';
import { createMetrics } from '../../pkg/report/metrics.ts';
import { createRoutes, listen } from '../../pkg/report/routes.ts';
import { lateLeaks, remarks } from '../../pkg/inspect/summary.ts';
import * as kubernetes from '../../pkg/source/kubernetes/memo.ts';
import * as nomad from '../../pkg/source/nomad/memo.ts';
import * as swarm from '../../pkg/source/swarm/verdict.ts';
import type { World } from '../sim/world.ts';
import { leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from './given.ts';

const scratch = mkdtempSync(join(tmpdir(), 'allocgc-'));
afterAll(() => rmSync(scratch, { recursive: true }));

function metricsOf(world: World) {
  const info = { version: '1', mode: 'report', sources: ['nomad'], kinds: ['container'] };
  const { registry, listener } = createMetrics(info, world.agent!.program.machine.clock);
  world.listener = listener;
  return {
    registry,
    series: async () => (await registry.metrics()).split('\n').filter((line) => /^allocgc/.test(line)),
  };
}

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

test('a sweep of named owners does not count the leaks of others as its own', async () => {
  const { world, workloads } = await running([{}, {}], { mode: 'report' });
  orphan(world, ...workloads);
  await world.finish(world.sweep(workloads[0]));
  await makePass(world);
  expect(remarks(world.lastLook!)).toEqual(['nomad: 1 leak']);
  expect(remarks(world.lastLook!, [workloads[0].id])).toEqual([
    '`allocgc scan` shows 1 other leak that you did not name',
    'nomad: no leaks among the named owners',
  ]);
});

test('a leak that appeared during a sweep is said to be new', async () => {
  const { world, first } = await running([{}], { mode: 'report' });
  const now = () => new Date(world.agent!.program.machine.clock.wall()).toISOString();
  const startedAt = now();
  await world.time.run(1000);
  orphan(world, first);
  await makePass(world);
  expect(lateLeaks(world.lastLook!, startedAt)).toEqual([expect.stringContaining('1 new leak appeared')]);
  expect(lateLeaks(world.lastLook!, now())).toEqual([]);
});

test('a log that nobody reads keeps only so much, and then says how much it left out', async () => {
  const written: string[] = [];
  let drain = () => {};
  const drained = new Promise<void>((resolve) => (drain = resolve));
  const output = { waitingBytes: 0, write: (line: string) => void written.push(line), drained: () => drained };
  const log = createLogger('info', boundedLog(output));
  log.info('before');
  output.waitingBytes = 2 ** 30;
  for (const word of ['one', 'two']) log.info(word);
  output.waitingBytes = 0;
  drain();
  await drained;
  log.info('after');
  expect(written.map((line) => JSON.parse(line).msg)).toEqual([
    'before',
    'left out 2 lines while nobody read the log',
    'after',
  ]);
});

test.each([
  [{ bavail: 100_000 }, undefined],
  [{ bavail: 1000 }, 'warning'],
  [{ bavail: 0 }, 'failed'],
  [{ bavail: 100_000, ffree: 0 }, 'failed'],
  [{ blocks: 0, bavail: 0, files: 0, ffree: 0 }, undefined],
])('a disk with %j gets from doctor: %s', (disk, result) => {
  const usual = { bsize: 4096, blocks: 1e6, files: 1000, ffree: 500 };
  expect(diskSpace('/state', { ...usual, ...disk }, 1000)?.result).toBe(result);
});

test('the log has one line for each change of state, with the ID of the owner', async () => {
  const { world, first } = await running();
  const lines: Record<string, string>[] = [];
  world.listener = changeLog(createLogger('info', { write: (line) => lines.push(JSON.parse(line)) }));
  await world.time.run(5 * MINUTE);
  world.servers.distortions.noLeader++;
  await world.time.run(5 * MINUTE);
  world.servers.distortions.noLeader--;
  await makePass(world);
  orphan(world, first);
  await timeUntilGone(world, first);
  await world.time.run(30 * MINUTE);
  expect(lines.map(({ owner, phase, blind, msg }) => (owner === first.id ? phase : (blind ?? msg)))).toEqual([
    'NoLeader',
    'no longer blind',
    'Suspected',
    'Collecting',
    'Collected',
    'Reported',
  ]);
});

test('the routes are read-only, and only readiness minds a blind pass', async () => {
  const { world, first } = await running();
  const { server, listener } = createRoutes('worker-3', metricsOf(world).registry);
  world.listener = listener;
  await listen(server, '--listen', { host: '127.0.0.1', port: 0 });
  const ask = (path: string, method = 'GET') =>
    fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`, { method });
  const statuses = () =>
    Promise.all(['/healthz', '/readyz', '/leaks', '/metrics'].map(async (path) => (await ask(path)).status));
  try {
    expect(await statuses()).toEqual([200, 503, 503, 200]);
    orphan(world, first);
    await makePass(world);
    expect(await statuses()).toEqual([200, 200, 200, 200]);
    expect(await (await ask('/leaks')).json()).toMatchObject({
      kind: 'List',
      items: [
        {
          apiVersion: 'allocgc.dev/v1alpha1',
          kind: 'Leak',
          metadata: { name: expect.stringMatching(/^[a-z0-9-]{1,63}$/) },
          spec: {
            node: 'worker-3',
            owner: { source: 'nomad', id: first.id, name: 'job0.app[0]' },
            approved: false,
            hold: false,
          },
          status: { phase: 'Suspected', reason: 'Forgotten' },
        },
      ],
    });
    world.partitioned++;
    await makePass(world);
    expect(await statuses()).toEqual([200, 503, 200, 200]);
    expect([(await ask('/leaks', 'DELETE')).status, (await ask('/other')).status]).toEqual([405, 404]);
  } finally {
    server.closeAllConnections();
    server.close();
  }
});

const fixture = (name: string) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url), 'utf8');

test('a ledger of format 1 opens whole', () => {
  const ledger = decodeLedger(fixture('ledger-1.json'))!;
  expect(JSON.parse(encodeLedger(ledger))).toEqual(JSON.parse(fixture('ledger-1.json')));
  const sources: Record<string, { recallMemo(stored: unknown): unknown }> = { nomad, swarm, kubernetes };
  for (const { owner, memo } of Object.values(ledger.owners))
    expect(sources[owner.source].recallMemo(memo)).toEqual(memo);
  expect(new Set(Object.values(ledger.owners).map(({ owner }) => owner.source))).toEqual(new Set(Object.keys(sources)));
});

test('the audit log keeps its format, stays within its bound, and survives a torn line', async () => {
  const records = fixture('audit-1.log')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const { world, first } = await running();
  orphan(world, first);
  await timeUntilGone(world, first);
  expect(Object.keys(world.disk.audit[0])).toEqual(expect.arrayContaining(Object.keys(records[0])));

  writeFileSync(join(scratch, 'audit.log'), '{"version":1,"ti');
  const append = auditLog(scratch, 10_000);
  await append(records);
  expect(readFileSync(join(scratch, 'audit.log'), 'utf8')).toBe(`{"version":1,"ti\n${fixture('audit-1.log')}`);
  for (let i = 0; i < 20; i++) await append(records);
  expect(readdirSync(scratch)).toEqual(['audit.log', 'audit.log.1']);
  for (const name of readdirSync(scratch)) expect(statSync(join(scratch, name)).size).toBeLessThanOrEqual(10_000);
});
