import { expect, test } from '@jest/globals';
import { blindReason, changesDuring, makePass, MINUTE, orphan, running, timeUntilGone } from '../given.ts';

test.each([
  'container',
  'process',
  'iptables',
  'ip-lease',
  'netns',
  'client',
  'csi-mount',
  'mount',
  'cgroup',
  'directory',
])('rule 4: nothing goes while the %s listing fails, and the pass is blind', async (kind) => {
  const { world, first } = await running();
  orphan(world, first);
  await makePass(world);
  world.unreadable = [kind];
  expect(await changesDuring(world)).toBe(0);
  expect([blindReason(world), world.stateOf(first)]).toEqual(['HostUnreadable', 'Suspected Forgotten Grace']);
  world.unreadable = [];
  expect(await timeUntilGone(world, first)).toBeGreaterThanOrEqual(MINUTE);
});
