import { appendFileSync, cpSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { once } from 'node:events';
import { describe, expect, test } from '@jest/globals';
import { request } from '../../pkg/source/http.ts';
import { describeExplanation, explanationOf, quoted } from '../../pkg/inspect/explanation.ts';
import { ownersNamed } from '../../pkg/inspect/owners.ts';
import { auditReader } from '../../pkg/report/audit-log.ts';
import { PLAIN } from '../../pkg/inspect/colour.ts';
import type { Workload } from '../sim/workload.ts';
import type { World } from '../sim/world.ts';
import { leaveRemains, makePass, orphan, running } from './given.ts';

async function explained(world: World, { id }: Workload, mode: string | undefined = world.settings.mode) {
  await makePass(world);
  const judged = world.lastLook!.answers[0].judged.find(({ owner }) => owner.id === id)!;
  const explanation = explanationOf(judged, world.lastLook!, { mode, command: (words) => words });
  const hindering = explanation.rules.filter(({ result }) => result === 'keeps' || result === 'waits');
  return { ...explanation, hindering: hindering.map(({ rule, result }) => `${rule} ${result}`) };
}

describe('explain', () => {
  test('says when the agent will act, and the agent then takes those steps', async () => {
    const { world, first } = await running();
    leaveRemains(world, first);
    const { when, hindering, steps } = await explained(world, first);
    expect([when, hindering]).toEqual(['in about 60s, by the agent', ['5 waits']]);
    await world.time.run(59_000);
    expect(world.disk.audit).toEqual([]);
    await world.time.run(5000);
    const removed = world.disk.audit.flatMap(({ resources }) => resources.map(({ kind }) => kind));
    expect(steps.map((step) => step.split(' ')[1])).toEqual(removed);
  });

  test('shows as passed only the rules that were evaluated, each with what was found', async () => {
    const { world, first } = await running([{ network: 'host' }]);
    leaveRemains(world, first);
    const { rules } = await explained(world, first);
    expect(rules.filter(({ result }) => result === 'passes').map(({ name, message }) => [name, message])).toEqual([
      ['lookup', `its own lookup answered 404 at index ${world.servers.state.index}`],
      ['ownership', expect.stringContaining('lies under /opt/nomad/data')],
      ['sight', expect.stringContaining('it is dead: no container or process of it runs')],
      ['brake', expect.any(String)],
      ['operator', expect.any(String)],
    ]);
  });

  test('names the brake, and the approval that releases it', async () => {
    const { world, workloads, first } = await running([{}, {}, {}, {}]);
    orphan(world, ...workloads);
    expect(await explained(world, first)).toMatchObject({
      hindering: ['5 waits', '6 keeps'],
      when: expect.stringContaining('only when you approve it, since the brake'),
      next: `sweep ${first.id}`,
    });
  });

  test('offers no approval for an owner that is exempt', async () => {
    const { world, first } = await running([{}], { exempt: { namespaces: [], jobs: ['job0'], labels: [] } });
    orphan(world, first);
    expect(await explained(world, first)).toMatchObject({
      hindering: ['5 waits', '9 keeps'],
      when: 'not while it is exempt by its job job0',
      next: undefined,
    });
  });

  test("keeps a workload's text inert, on the terminal and in the next command", async () => {
    const { world, first } = await running([{ name: 'web\u001b[2J\n' }]);
    expect(describeExplanation(await explained(world, first), true, PLAIN).join('')).not.toMatch(/\p{Cc}/u);
    expect(quoted("id/it's $(x)")).toBe(`'id/it'\\''s $(x)'`);
  });
});

test('a prefix names one owner, and an allocation stands for its helpers', () => {
  const all = ['abc1', 'abc1/init', 'abd2'].map((id) => ({ owner: { source: 'nomad', id } }));
  const named = (text: string) => ownersNamed(text, all).map(({ owner }) => owner.id);
  expect(['ABC', 'abc1/', 'x', ''].map(named)).toEqual([['abc1'], ['abc1/init'], [], []]);
  expect(() => named('ab')).toThrow('"ab" is the start of 2 IDs: abc1, abd2');
});

test('history reads format 1 whole, and each line once through a torn line and a rotation', () => {
  const folder = mkdtempSync(join(tmpdir(), 'allocgc-'));
  const [path, read] = [join(folder, 'audit.log'), auditReader(folder)];
  const lines = readFileSync('test/fixtures/audit-1.log', 'utf8').trim().split('\n');
  cpSync('test/fixtures/audit-1.log', path);
  expect(read()).toEqual({ records: lines.map((line) => JSON.parse(line)), unreadable: 0 });
  appendFileSync(path, `{"version":1,"ti\n${lines[0]}\n`);
  renameSync(path, `${path}.1`);
  appendFileSync(path, `${lines[1]}\n${lines[2].slice(0, 20)}`);
  expect(read()).toEqual({ records: [JSON.parse(lines[0]), JSON.parse(lines[1])], unreadable: 1 });
  appendFileSync(path, `${lines[2].slice(20)}\n`);
  expect(read()).toEqual({ records: [JSON.parse(lines[2])], unreadable: 0 });
  rmSync(folder, { recursive: true });
});

test.each([{ 'x-nomad-token': 'hunter2' }, { Authorization: 'Bearer hunter2' }])(
  'a complaint that quotes %j loses the token',
  async (headers) => {
    const server = createServer(({ rawHeaders }, response) => response.writeHead(502).end(rawHeaders[1]));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
    const { body } = await request(url, { headers, timeout: 5000, agent: false }).finally(() => server.close());
    expect(body).toMatch(/^(Bearer )?\[token\]$/);
  },
);
