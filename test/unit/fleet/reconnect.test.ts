import { expect, test } from '@jest/globals';
import type { ObjectApi } from '../../../pkg/fleet/kubernetes/api.ts';
import { Collection } from '../../../pkg/fleet/kubernetes/collection.ts';
import { type Clock, pause } from '../../../pkg/model/clock.ts';
import { seeded, Time } from '../../sim/time.ts';

const RESTART_AT = 60_000;

test.each(['ends', 'breaks'])('agents do not return together when the API server %s all watches', async (how) => {
  const time = new Time();
  const now = () => time.now;
  const clock: Clock = { wall: now, monotonic: now, after: (ms, fire) => time.after(ms, fire), random: seeded(1) };
  const returned: number[] = [];
  const watch = async () => {
    if (time.now > 0) return new Promise(() => returned.push(time.now - RESTART_AT));
    await pause(clock, RESTART_AT);
    if (how === 'breaks') throw new Error('read ECONNRESET');
    return '1';
  };
  const api = { list: async () => ({ version: '1', items: [] }), watch } as unknown as ObjectApi;
  const following = { clock, changed: () => undefined, stop: new AbortController().signal };
  for (let agent = 0; agent < 200; agent++) void new Collection(api, { kind: 'FleetControl' }).follow(following);

  await time.run(RESTART_AT + 6000);
  const busiestSecond = Math.max(
    ...returned.map((ms) => returned.filter((one) => one >= ms && one < ms + 1000).length),
  );
  expect(returned).toHaveLength(200);
  expect(busiestSecond).toBeLessThan(70);
});
