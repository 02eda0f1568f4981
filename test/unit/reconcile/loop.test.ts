import { describe, expect, test } from '@jest/globals';
import { makePass, MINUTE, orphan, runningOnBoth, timeUntilGone } from '../given.ts';

describe('two sources on one host', () => {
  async function both() {
    const { nomad, swarm, allocation, task } = await runningOnBoth();
    orphan(nomad, allocation);
    orphan(swarm, task);
    return { nomad, swarm, allocation, task };
  }

  test.each([0, 4000, 10 * MINUTE])("replies that take %i ms do not delay the other source's leak", async (ms) => {
    const { nomad, swarm, allocation } = await both();
    swarm.replyMs = ms;
    await makePass(nomad);
    expect(await timeUntilGone(nomad, allocation)).toBeCloseTo(MINUTE, -3);
  });

  test("a slow source's own leak goes too, after its whole grace", async () => {
    const { nomad, swarm, task } = await both();
    swarm.replyMs = 4000;
    await makePass(nomad);
    expect(await timeUntilGone(swarm, task)).toBeGreaterThan(MINUTE);
  });

  test("a sweep collects one source's leak on time while the other's server hangs", async () => {
    const { nomad, swarm, allocation } = await both();
    nomad.stopAgent();
    swarm.replyMs = 10 * MINUTE;
    const sweeping = nomad.sweep();
    expect(await timeUntilGone(nomad, allocation)).toBeCloseTo(MINUTE, -3);
    const { passResult: last } = await nomad.finish(sweeping);
    expect(last.answers.map(({ blind }) => blind?.reason)).toEqual([undefined, 'Timeout']);
  });

  test("one source's passes do not count as time for the other while that is blind", async () => {
    const { nomad, swarm, task } = await both();
    await makePass(nomad);
    swarm.replyMs = 10 * MINUTE;
    await nomad.time.run(5 * MINUTE);
    swarm.replyMs = 0;
    expect(await timeUntilGone(swarm, task)).toBeGreaterThanOrEqual(MINUTE);
  });

  test('a healthy node does not rewrite its ledger', async () => {
    const { nomad } = await runningOnBoth();
    const texts = new Set<string | undefined>();
    nomad.listener = { planned: () => texts.add(nomad.disk.ledger) };
    await nomad.time.run(5 * MINUTE);
    expect(texts.size).toBe(1);
  });
});
