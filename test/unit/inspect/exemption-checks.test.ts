import { expect, test } from '@jest/globals';
import { exemptions } from '../../../pkg/inspect/exemption-checks.ts';
import { makePass, NONE, orphan, running } from '../given.ts';

test('doctor says what each exemption matches, and names what one that matches nothing may have meant', async () => {
  const { world, first } = await running([{ name: 'postgres' }, { name: 'web' }]);
  const checks = (...jobs: string[]) => exemptions({ ...NONE, jobs }, world.lastLook!.answers, world.lastLook!.ledger);
  const nearest = { result: 'warning', remedy: expect.stringContaining('The nearest job here is postgres.') };
  expect(checks('postgres', 'Postgres', 'default/postgres', 'elasticsearch')).toMatchObject([
    { result: 'ok', message: `job postgres matches 1 owner: ${first.id.slice(0, 8)} (default/postgres.app[0])` },
    { ...nearest, message: 'job Postgres matches nothing here now' },
    nearest,
    { result: 'warning', remedy: expect.stringContaining('Check its spelling.') },
  ]);

  orphan(world, first);
  await makePass(world);
  expect(checks('postgres')).toMatchObject([{ result: 'ok' }]);
  world.servers.distortions.noLeader++;
  await makePass(world);
  expect(checks('redis')).toMatchObject([{ result: 'warning', message: 'job redis cannot be checked now' }]);
});
