import { describe, expect, test } from '@jest/globals';
import { Heartbeat } from '../../../../pkg/fleet/node-report.ts';
import { sizeOf } from '../../../../pkg/fleet/nomad/formats.ts';
import { PATHS } from '../../../../pkg/fleet/nomad/paths.ts';
import { MAX_BYTES } from '../../../../pkg/fleet/nomad/variables.ts';
import type { Clock } from '../../../../pkg/model/clock.ts';
import { EMPTY_LEDGER, type Entry, type Phase } from '../../../../pkg/model/ledger.ts';
import { REPORT } from '../../../sim/fleet-events.ts';
import { NODE_ID } from '../../../sim/servers.ts';
import { Time } from '../../../sim/time.ts';
import { VariableServer } from '../../../sim/variables.ts';
import { REPORTING } from '../../../sim/world.ts';
import { ledOn } from '../../cluster/given.ts';
import { MINUTE, signal } from '../../given.ts';
import { reportedOrphan } from '../../reconcile/given.ts';

describe('a report that would pass 64 KiB', () => {
  async function published(phases: Phase[]) {
    const since = '2026-01-01T00:00:00.000Z';
    const entries = phases.map((phase, n): [string, Entry] => {
      const resources = Array.from({ length: 30 }, (_, i) => ({
        kind: 'mount',
        id: `/é/${n}/${i}`,
        detail: 'é'.repeat(40),
      }));
      const status = {
        phase,
        reason: 'Forgotten',
        because: 'Brake',
        message: '',
        firstSeen: since,
        since,
        resources,
        shadows: [],
      };
      return [`nomad/${n}`, { owner: { source: 'nomad', id: String(n) }, statuses: [status] } as Entry];
    });
    const server = new VariableServer(new Time());
    const store = server.store(async () => undefined);
    const options = { ...REPORTING, nodeId: NODE_ID, maxObjects: 1000 };
    const heartbeat = new Heartbeat(options);
    heartbeat.passed(new Error('blind'), 0);
    const link = store.link(options, { monotonic: () => 0 } as Clock);
    await link.publish({ ...EMPTY_LEDGER, owners: Object.fromEntries(entries) }, heartbeat, signal);
    expect(sizeOf(server.get(REPORT)!.items)).toBeLessThanOrEqual(MAX_BYTES);
    return (await store.readNodes())[0];
  }

  test('keeps its counts and its worst leaks, and says how many it left out', async () => {
    const { report, leaks, hidesHolds } = await published([...Array(300).fill('Suspected'), 'Held', 'Failed']);
    expect(report!.status.counts).toMatchObject({ leaks: 302, held: 1, resources: 9060, unlisted: 302 - leaks.length });
    expect(leaks.slice(0, 3).map(({ status }) => status.phase)).toEqual(['Failed', 'Held', 'Suspected']);
    expect([leaks.length < 302, hidesHolds]).toEqual([true, false]);
  });

  test('shows the controller that it has left out a hold', async () => {
    expect((await published(Array(300).fill('Held'))).hidesHolds).toBe(true);
  });
});

test('while nothing changes, an agent writes only its heartbeats', async () => {
  const { world } = await reportedOrphan({ reports: 'nomad', mode: 'report' });
  await world.time.run(12 * MINUTE);
  const before = world.variables.writes;
  await world.time.run(60 * MINUTE);
  expect(world.variables.writes - before).toBeGreaterThanOrEqual(10);
  expect(world.variables.writes - before).toBeLessThanOrEqual(12);
});

describe('a forged report', () => {
  async function forged(change: (items: Record<string, string>) => Record<string, string>) {
    const given = await ledOn('nomad')();
    const { cluster, first, deleted } = given;
    const agent = cluster.agentOn('a');
    agent.show(first.id, 'Brake');
    await deleted(5000);
    agent.crash();
    const { path, items } = cluster.variables.get(PATHS.reports + agent.key)!;
    cluster.variables.put(path, change(items));
    return { ...given, key: agent.key, node: (await cluster.store.readNodes()).find(({ key }) => key === agent.key)! };
  }

  test.each<[string, Record<string, string>, string]>([
    ['is of a later format', { version: '2' }, 'its format is 2'],
    ['is not JSON', { report: '{' }, 'not JSON'],
    ['has a wrong field', { leaks: '[{"kind":"Pod"}]' }, 'leaks.0'],
  ])("that %s is refused with the cause, and its node's registrations stay", async (_, items, cause) => {
    const { cluster, node, first, end, deleted } = await forged((before) => ({ ...before, ...items }));
    expect(node).toMatchObject({ unreadable: expect.stringContaining(cause), leaks: [] });
    end(first);
    expect([await deleted(5 * MINUTE), cluster.stateOf(first.id)]).toEqual([[], 'Held Terminated AgentHold']);
  });

  test("cannot claim another node's ID, or to be a controller's", async () => {
    const { node, key } = await forged((items) => {
      const report = JSON.parse(items.report);
      return {
        ...items,
        report: JSON.stringify({ ...report, status: { ...report.status, nodeId: NODE_ID, ledger: '' } }),
      };
    });
    expect(node).toMatchObject({ nodeId: key, isController: false });
  });
});
