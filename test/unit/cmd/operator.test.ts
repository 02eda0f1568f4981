import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import type { Ledger } from '../../../pkg/model/ledger.ts';
import { encodeLedger } from '../../../pkg/reconcile/ledger-format.ts';
import { MINUTE, orphan, running, timeUntilGone } from '../given.ts';
import { scratch } from '../scratch.ts';
import { start, type Typed } from './given.ts';

const noAgent = createServer((_, response) => response.writeHead(404).end()).listen(0, '127.0.0.1');
await once(noAgent, 'listening');
afterAll(() => void noAgent.close());
process.env.SUDO_USER = 'ana';

/** A state directory with the ledger of a simulated agent in report mode that has found one leak. */
async function nodeWithLeak(change: Partial<Ledger> = {}) {
  const { world, first } = await running([{}], { mode: 'report' });
  orphan(world, first);
  await world.time.run(3 * MINUTE);
  const stateDir = mkdtempSync(join(scratch, 'state-'));
  const path = join(stateDir, 'ledger.json');
  writeFileSync(path, encodeLedger({ ...world.lastLook!.ledger, ...change }));
  const listen = `127.0.0.1:${(noAgent.address() as AddressInfo).port}`;
  const allocgc = (words: string, typed: Typed = {}) => start(words, { stateDir, listen, nodeName: 'h1', ...typed });
  return { world, first, stateDir, allocgc, ledger: () => readFileSync(path, 'utf8') };
}

const FLEET = { fleet: { pause: { isOn: true, by: 'bo', at: '2030-01-01T00:00:00.000Z' } } };

test('approve stores what lets the agent remove the leak, and says that no agent runs', async () => {
  const { world, first, stateDir, allocgc, ledger } = await nodeWithLeak();
  expect(await allocgc(`approve ${first.id}`)).toMatchObject({
    status: 0,
    out: expect.stringMatching(/ approved\n$/),
    err: expect.stringMatching(/^no agent answers/),
  });
  expect(existsSync(join(stateDir, 'bell'))).toBe(true);
  world.oracle.approved.add(first);
  world.disk.ledger = ledger();
  await timeUntilGone(world, first);
  expect(world.disk.audit[0].approvedBy).toMatch(/^ana@/);
});

test('an approval that cannot work changes nothing, also for the other owners', async () => {
  const { first, allocgc, ledger } = await nodeWithLeak();
  const refusal = async (ids: string) => {
    const before = ledger();
    const { status, err } = await allocgc(`approve ${ids}`);
    expect([status, ledger()]).toEqual([1, before]);
    return err;
  };
  expect(await refusal(first.id.slice(0, 8))).toContain(`Did you mean ${first.id}?`);
  expect(await refusal(`${first.id} other`)).toMatch(/no leak with the ID "other"/);
  await allocgc(`hold ${first.id}`);
  expect(await refusal(first.id)).toMatch(/an operator holds it/);
  await allocgc('pause');
  expect(await refusal(first.id)).toMatch(/this node is paused/);
});

test('history lists who gave each command only when asked for commands', async () => {
  const { first, allocgc } = await nodeWithLeak();
  for (const words of [`hold ${first.id}`, `release ${first.id}`, `approve ${first.id}`, 'resume'])
    await allocgc(words);
  await allocgc('pause', { reason: 'a\u001b[2J\nrestore' });
  const { out } = await allocgc('history', { commands: true });
  expect(out.match(/(?<=Z +)\w+/g)).toEqual(['hold', 'release', 'approve', 'resume', 'pause']);
  expect(out).toMatch(/ana@\S+ +a\\u001b\[2J\\u000arestore\n$/);
  const own = await allocgc(`history ${first.id.slice(0, 8)}`, { commands: true, output: 'json' });
  expect(JSON.parse(own.out).items).toHaveLength(3);
  expect(await allocgc('history')).toMatchObject({ out: '', err: expect.stringMatching(/^no steps found/) });
});

test('a pause counts although the audit log cannot be written', async () => {
  const { stateDir, allocgc, ledger } = await nodeWithLeak();
  mkdirSync(join(stateDir, 'audit.log'));
  expect(await allocgc('pause')).toMatchObject({ status: 0, err: expect.stringMatching(/not recorded/) });
  expect(JSON.parse(ledger()).paused).toBe(true);
});

test("resume leaves the fleet's pause and says so, and --force clears it", async () => {
  const { first, allocgc, ledger } = await nodeWithLeak(FLEET);
  expect((await allocgc('resume')).err).toMatch(/^the fleet was paused by bo .*\n.*resume --force/);
  expect((await allocgc(`approve ${first.id}`)).err).toMatch(/the fleet is paused/);
  expect(await allocgc('resume', { force: true })).toEqual({ status: 0, out: 'h1 resumed\n', err: '' });
  expect(JSON.parse(ledger()).fleet).toBeUndefined();
});
