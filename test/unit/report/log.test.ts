import { expect, test } from '@jest/globals';
import { boundedLog, changeLog, createLogger } from '../../../pkg/report/log.ts';
import { makePass, MINUTE, orphan, running, timeUntilGone } from '../given.ts';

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
    'dropped 2 lines while the log was not being read',
    'after',
  ]);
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
    'the agent can check this scheduler again, and is no longer blind',
    'Suspected',
    'Collecting',
    'Collected',
    'Reported',
  ]);
});

test('the log of a sweep leaves out the owners that were not named', async () => {
  const { world, workloads } = await running([{}, {}]);
  const owners = new Set<string>();
  const log = createLogger('info', { write: (line) => owners.add(JSON.parse(line).owner) });
  world.listener = changeLog(log, [workloads[1].id]);
  orphan(world, ...workloads);
  await timeUntilGone(world, workloads[0]);
  expect([...owners]).toEqual([workloads[1].id]);
});
