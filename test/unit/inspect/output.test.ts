import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { renderLeaks } from '../../../pkg/inspect/output.ts';
import { EMPTY_LEDGER, type Ledger, type Status } from '../../../pkg/model/ledger.ts';
import { leaksOf } from '../../../pkg/report/leak.ts';
import { allOf } from '../../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../../pkg/report/log.ts';
import { createMetrics } from '../../../pkg/report/metrics.ts';
import { makePass, orphan, running } from '../given.ts';
import { hostile, SEEDED } from '../hostile.ts';

test('a name or an error from the server stays text in tables, JSON, YAML, logs and metrics', async () => {
  const obeyed = /[^\P{Cc}\n]|[\u202e\u2028]/u;
  await fc.assert(
    fc.asyncProperty(hostile, async (name) => {
      const { world, first } = await running([{ name }]);
      const lines: string[] = [];
      const metrics = createMetrics(
        { version: '1', mode: 'report', sources: ['nomad'], kinds: [] },
        world.agent!.program.machine.clock,
      );
      world.listener = allOf(changeLog(createLogger('info', { write: (line) => lines.push(line) })), metrics.listener);
      orphan(world, first);
      await makePass(world);
      world.servers.reply = () => ({ status: 500, headers: {}, body: name });
      await makePass(world);

      const leaks = leaksOf('node', world.lastLook!.ledger);
      const [table, wide, json, yaml] = (['table', 'wide', 'json', 'yaml'] as const).map((format) =>
        renderLeaks(leaks, format, 0),
      );
      for (const text of [table, wide, json, yaml, ...lines])
        expect([obeyed.test(text), text.length < 8000]).toEqual([false, true]);
      expect(table.split('\n')).toHaveLength(4);
      expect(JSON.parse(json).items[0].spec.owner.name.slice(0, 200)).toBe(`${name}.app[0]`.slice(0, 200));
      expect(parse(yaml)).toEqual(JSON.parse(json));
      expect(lines.map((line) => [line.indexOf('\n') === line.length - 1, JSON.parse(line).level])).toEqual([
        [true, 'info'],
        [true, 'error'],
      ]);
      const labels = [...(await metrics.registry.metrics()).matchAll(/="([^]*?)"[,}]/g)].map(([, value]) => value);
      expect(labels.filter((value) => !/^[\w.+-]+$/.test(value))).toEqual([]);
    }),
    { ...SEEDED, numRuns: 100 },
  );
});

function ledgerOf(statuses: Record<string, Partial<Status>>): Ledger {
  const time = '2030-01-01T00:00:00.000Z';
  const usual = { phase: 'Reported', reason: 'Forgotten', because: 'Forgotten', message: 'why' } as const;
  const entries = Object.entries(statuses).map(([id, status]) => [
    `nomad/${id}`,
    {
      owner: { source: 'nomad', id },
      statuses: [{ ...usual, firstSeen: time, since: time, resources: [], shadows: [], ...status }],
    },
  ]);
  return { ...EMPTY_LEDGER, owners: Object.fromEntries(entries) };
}

const rowsOf = (text: string) => text.match(/^[a-z]\S*/gm) ?? [];

test('a table has the leak that blocks a port first, then the others by phase and age, and then the findings', () => {
  const ledger = ledgerOf({
    finding: { reason: 'DeadLeader' },
    collected: { phase: 'Collected' },
    suspected: { phase: 'Suspected' },
    collecting: { phase: 'Collecting' },
    confirmed: { phase: 'Confirmed' },
    older: { phase: 'Confirmed', firstSeen: '2029-01-01T00:00:00.000Z' },
    held: { phase: 'Held' },
    failed: { phase: 'Failed' },
    blocking: { phase: 'Suspected', shadows: [8080] },
  });
  const leaks = leaksOf('node', ledger);
  const order = ['blocking', 'failed', 'held', 'older', 'confirmed', 'collecting', 'suspected', 'collected', 'finding'];
  expect(rowsOf(renderLeaks(leaks, 'table', 0, { ledger }))).toEqual(order);
  expect(rowsOf(renderLeaks(leaks, 'wide', 0, { ledger }))).toEqual(order);
  expect(rowsOf(renderLeaks(leaks, 'name', 0, { ledger }))).toEqual(leaks.map(({ spec }) => spec.owner.id));
});

test('idle helpers that are only findings share the last line, unless each is asked for', () => {
  const leaks = leaksOf(
    'node',
    ledgerOf({
      'a/init': { reason: 'IdleHelper' },
      'b/init': { reason: 'IdleHelper' },
      'c/init': { reason: 'IdleHelper', phase: 'Confirmed' },
    }),
  );
  const table = renderLeaks(leaks, 'table', 0);
  expect(rowsOf(table)).toEqual(['c/init']);
  expect(table).toMatch(/\n2 idle log helpers .*-o wide.*allocgc sweep --collect idle-helper\n$/);
  expect(renderLeaks(leaks.slice(0, 1), 'table', 0)).toMatch(/^1 idle log helper .*\n$/);

  const each = (['wide', 'json', 'yaml', 'name'] as const).map((format) => renderLeaks(leaks, format, 0));
  for (const text of [...each, renderLeaks(leaks, 'table', 0, { isFiltered: true })]) {
    for (const id of ['a/init', 'b/init', 'c/init']) expect(text).toContain(id);
    expect(text).not.toContain('idle log helper');
  }
});
