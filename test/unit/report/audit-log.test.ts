import {
  appendFileSync,
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { auditLog, auditReader } from '../../../pkg/report/audit-log.ts';
import { fixture, orphan, running, timeUntilGone } from '../given.ts';
import { scratch } from '../scratch.ts';

test('history reads format 1 whole, and each line once through a torn line and a rotation', () => {
  const folder = mkdtempSync(join(tmpdir(), 'allocgc-'));
  const [path, read] = [join(folder, 'audit.log'), auditReader(folder)];
  const lines = readFileSync('test/fixtures/audit-1.log', 'utf8').trim().split('\n');
  cpSync('test/fixtures/audit-1.log', path);
  expect(read()).toEqual({ records: lines.map((line) => JSON.parse(line)), commands: [], unreadable: 0 });
  appendFileSync(path, `{"version":1,"ti\n${lines[0]}\n`);
  renameSync(path, `${path}.1`);
  appendFileSync(path, `${lines[1]}\n${lines[2].slice(0, 20)}`);
  expect(read()).toEqual({ records: [JSON.parse(lines[0]), JSON.parse(lines[1])], commands: [], unreadable: 1 });
  appendFileSync(path, `${lines[2].slice(20)}\n`);
  expect(read()).toEqual({ records: [JSON.parse(lines[2])], commands: [], unreadable: 0 });
  rmSync(folder, { recursive: true });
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
