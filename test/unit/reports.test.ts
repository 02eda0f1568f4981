import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { decodeLedger, encodeLedger } from '../../pkg/reconcile/ledger-format.ts';
import { auditLog } from '../../pkg/report/audit-log.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { createMetrics } from '../../pkg/report/metrics.ts';
import { createRoutes, listen } from '../../pkg/report/server.ts';
import * as kubernetes from '../../pkg/source/kubernetes/memo.ts';
import * as nomad from '../../pkg/source/nomad/memo.ts';
import * as swarm from '../../pkg/source/swarm/verdict.ts';
import type { World } from '../sim/world.ts';
import { look, MINUTE, orphan, running, timeUntilGone } from './given.ts';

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
  await look(world);
  expect(await gauges()).toEqual([]);

  world.servers.distortions.noLeader--;
  await look(world);
  expect(await series()).toEqual(
    expect.arrayContaining([
      'allocgc_leaked_resources{source="nomad",kind="container"} 0',
      'allocgc_blind{source="nomad",reason="NoLeader"} 0',
    ]),
  );

  orphan(world, first);
  await look(world);
  world.servers.distortions.noLeader++;
  await look(world);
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
  await look(world);
  world.servers.state = before;
  await world.time.run(MINUTE);
  expect(await series()).toContain('allocgc_suspects_cleared_total 1');
});

test('the log has one line for each change of state, with the ID of the owner', async () => {
  const { world, first } = await running();
  const lines: Record<string, string>[] = [];
  world.listener = changeLog(createLogger('info', { write: (line) => lines.push(JSON.parse(line)) }));
  await world.time.run(5 * MINUTE);
  world.servers.distortions.noLeader++;
  await world.time.run(5 * MINUTE);
  world.servers.distortions.noLeader--;
  await look(world);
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
    await look(world);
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
    await look(world);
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
