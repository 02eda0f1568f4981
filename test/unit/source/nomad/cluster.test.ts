import { describe, expect, test } from '@jest/globals';
import { PLUGIN } from '../../../sim/workload.ts';
import { World } from '../../../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from '../../given.ts';
import { WITH_DIRECTORIES } from './given.ts';

const blindnessOf = (world: World) => world.lastLook!.answers[0].blind?.reason;

/** A wanted allocation with a volume, between two runs of its task. */
async function restarting(showsKeys: boolean, hasLedger: boolean) {
  const world = new World(1, WITH_DIRECTORIES);
  world.servers.showsKeys = showsKeys;
  await world.run(PLUGIN);
  const workload = await world.run({ network: 'host', volume: 'data' });
  if (hasLedger) await world.finish(world.sweep());
  Object.assign(workload.tasks[0], { container: undefined, logmon: undefined, logger: undefined });
  world.servers.distortions.stranger++;
  return { world, workload };
}

describe('rule 11: another cluster of the same region', () => {
  test.each([
    { keys: true, ledger: true, client: 'runs', reason: 'OtherCluster' },
    { keys: true, ledger: true, client: 'is down', reason: 'OtherCluster' },
    { keys: true, ledger: false, client: 'runs', reason: 'UnknownNode' },
    { keys: false, ledger: true, client: 'runs', reason: 'UnknownNode' },
  ])('is $reason (keys: $keys, ledger: $ledger, the client $client)', async ({ keys, ledger, client, reason }) => {
    const { world, workload } = await restarting(keys, ledger);
    if (client === 'is down') world.client.kill();
    await world.finish(world.sweep(workload));
    expect([blindnessOf(world), world.oracle.changes]).toEqual([reason, 0]);
  });

  test.each([
    { keys: true, ledger: false },
    { keys: false, ledger: true },
  ])(
    'takes no volume or directory while the client is down (keys: $keys, ledger: $ledger)',
    async ({ keys, ledger }) => {
      const { world, workload } = await restarting(keys, ledger);
      world.node.staged.add('cache');
      world.client.kill();
      world.startAgent();
      expect(await changesDuring(world)).toBe(0);
      expect(world.stateOf(workload)).toBe('Held Forgotten ClusterUnproven');

      // Nothing of the stranger was adopted.
      world.servers.distortions.stranger--;
      await makePass(world);
      expect([blindnessOf(world), world.stateOf(workload)]).toEqual([undefined, undefined]);
    },
  );

  test('without keys and with the client down, the hold on what runs warns of it', async () => {
    const world = new World(1);
    world.servers.showsKeys = false;
    const workload = await world.run({});
    world.client.kill();
    world.servers.distortions.stranger++;
    world.startAgent();
    expect([await changesDuring(world), world.stateOf(workload)]).toEqual([0, 'Held Forgotten NodeNotReady']);
    const [{ message }] = world.lastLook!.ledger.owners[`nomad/${workload.id}`].statuses;
    expect(message).toContain("may be another cluster's. Check NOMAD_ADDR before you approve it");
  });

  test("without keys, cannot tell that a deleted node's allocation has been forgotten", async () => {
    const { world, workload } = await restarting(false, true);
    world.servers.distortions.stranger--;
    world.client.kill();
    world.servers.update(workload, { desired: 'stop', status: 'lost' });
    world.servers.state.node = undefined;
    world.startAgent();
    await world.time.run(1000);
    world.servers.distortions.stranger++;
    await timeUntilGone(world, workload);
    await world.time.run(15 * MINUTE);
    expect([workload.hasDirectory, world.stateOf(workload)]).toEqual([true, 'Held NodeDeleted ClusterUnproven']);
  });

  test('is not believed when it knows a copy of this machine at another address', async () => {
    const { world } = await running();
    const reply = world.servers.reply.bind(world.servers);
    world.servers.state.keys = ['other'];
    world.servers.reply = (path) => ({ ...reply(path), body: reply(path).body.replace('127.0.0.1', '192.0.2.1') });
    await makePass(world);
    expect(blindnessOf(world)).toBe('OtherCluster');
  });
});

describe("rule 11: this node's own cluster", () => {
  test('is believed through rotations of its keys, also once it has deleted the node', async () => {
    const { world, first } = await running([{ volume: 'data' }, PLUGIN], WITH_DIRECTORIES);
    world.servers.state.keys = ['first', 'second'];
    await makePass(world);
    leaveRemains(world, first);
    world.client.kill();
    Object.assign(world.servers.state, { keys: ['second', 'third'], node: undefined });
    await timeUntilGone(world, first);
  });

  test('is believed after a rebuild once the client has joined it, and what it has lost is Held', async () => {
    const { world, first } = await running();
    orphan(world, first);
    Object.assign(world.servers.state, { keys: ['rebuilt'], node: undefined, index: 9000 });
    await makePass(world);
    expect(blindnessOf(world)).toBe('OtherCluster');
    world.servers.state.node = 'ready';
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Forgotten IndexRewound');

    const later = await world.run({ port: 9000 });
    await world.time.run(MINUTE);
    orphan(world, later);
    await timeUntilGone(world, later);
  });
});
