import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { renderLeaks } from '../../../pkg/inspect/output.ts';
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
