import { expect, test } from '@jest/globals';
import { followVariable } from '../../../pkg/fleet/nomad/follow.ts';
import type { Variables } from '../../../pkg/fleet/nomad/variables.ts';
import { type Clock, pause } from '../../../pkg/model/clock.ts';
import { seeded, Time } from '../../sim/time.ts';

test('a missing variable is waited for, and not polled, while a large fleet writes its reports', async () => {
  const time = new Time();
  const now = () => time.now;
  const clock: Clock = { wall: now, monotonic: now, after: (ms, fire) => time.after(ms, fire), random: seeded(1) };
  // A report comes every 10 ms. As on a real server, it ends a query that has yet to block, and wakes no other.
  const index = () => 1 + Math.floor(time.now / 10);
  let reads = 0;
  const read: Variables['read'] = async ({ wait }) => {
    reads++;
    await pause(clock, 1 + clock.random() * 4);
    if (wait && index() <= wait.after) await pause(clock, wait.seconds * 1000);
    return { index: index() };
  };
  const following = { clock, changed: () => undefined, stop: new AbortController().signal };
  followVariable({ read } as Variables, 'allocgc/control', () => undefined, following);

  await time.run(600_000);
  expect(reads).toBeGreaterThan(5);
  expect(reads).toBeLessThan(40);
});
