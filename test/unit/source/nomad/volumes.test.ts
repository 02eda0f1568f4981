import { describe, expect, test } from '@jest/globals';
import { PLUGIN, WEB } from '../../../sim/workload.ts';
import { changesDuring, MINUTE, orphan, running, timeUntilGone } from '../../given.ts';

const DATA = { volume: 'data' };

describe('volumes', () => {
  test('rule 3: a staging mount stays until its last user has gone, and then goes with that user', async () => {
    const { world, workloads } = await running([DATA, DATA, PLUGIN]);
    orphan(world, workloads[0]);
    await timeUntilGone(world, workloads[0]);
    expect(await changesDuring(world)).toBe(0);
    expect([...world.node.staged]).toEqual(['data']);

    orphan(world, workloads[1]);
    await timeUntilGone(world, workloads[1]);
    expect([...world.node.staged]).toEqual([]);
    expect(world.disk.audit.slice(-3).map(({ step }) => step)).toEqual(['lease', 'unpublish', 'unstage']);
  });

  test('rule 3: a staging mount stays for an allocation that has only asked for it', async () => {
    const { world, first } = await running([DATA, PLUGIN]);
    world.client.schedule({ ...WEB, ...DATA, port: 9000 }, 60 * MINUTE);
    first.tasks[0].container!.running = false;
    first.supervised = false;
    world.servers.update(first, { status: 'failed', allDead: true });
    first.ended = true;
    await timeUntilGone(world, first);
    expect(await changesDuring(world)).toBe(0);
    expect([...world.node.staged]).toEqual(['data']);
  });

  test('rule 3: a staging mount stays while any owner on the node cannot be read', async () => {
    const { world, first } = await running([DATA, PLUGIN, { port: 8081 }]);
    world.servers.distortions.filtered++;
    orphan(world, first);
    await timeUntilGone(world, first);
    expect(await changesDuring(world)).toBe(0);
    world.servers.distortions.filtered--;
    expect(await changesDuring(world)).toBe(1);
  });

  test('with the plugin down, the leak waits and says why; approved, it is unmounted and the audit log tells', async () => {
    const { world, workloads, first } = await running([{ ...DATA, secrets: true }, PLUGIN]);
    workloads[1].tasks[0].container!.running = false;
    orphan(world, first);
    await world.time.run(15 * MINUTE);
    expect([world.stateOf(first), world.node.remainsOf(first), first.hasSecrets]).toEqual([
      'Held Forgotten PluginDown',
      ['volume'],
      true,
    ]);

    await world.finish(world.sweep(first));
    expect([world.node.remainsOf(first), first.hasSecrets, world.node.staged.size]).toEqual([[], false, 0]);
    expect(world.disk.audit.find(({ step }) => step === 'unpublish')?.resources[0].detail).toContain(
      'the plugin is not told',
    );
  });

  test('the external ID comes from the ledger, and without one takes a single match on the server', async () => {
    const { world, workloads } = await running([DATA, { volume: 'cache' }, PLUGIN]);
    const reply = world.servers.reply.bind(world.servers);
    const twins = ['a', 'b'].map((Namespace) => ({ ID: 'cache', Namespace, PluginID: 'disks', ExternalID: Namespace }));
    world.servers.reply = (path) => ({
      ...reply(path),
      ...(path.includes('volumes') && { body: JSON.stringify(twins) }),
    });
    orphan(world, workloads[0]);
    await timeUntilGone(world, workloads[0]);

    orphan(world, workloads[1]);
    world.disk.ledger = undefined;
    await world.time.run(15 * MINUTE);
    expect(world.stateOf(workloads[1])).toBe('Held Forgotten VolumeUnknown');
    world.servers.reply = reply;
    await timeUntilGone(world, workloads[1]);
  });

  test('rule 8: the plugin goes last', async () => {
    const { world, workloads } = await running([PLUGIN, { ...DATA, delayMs: 2 * MINUTE }]);
    orphan(world, ...workloads);
    await timeUntilGone(world, workloads[0]);
    const order = world.disk.audit.map(({ owner, step }) => `${owner.name} ${step}`);
    expect(order.indexOf('plugin.app[0] stop')).toBeGreaterThan(order.indexOf('job1.app[0] unstage'));
    expect(order).toContain('job1.app[0] unstage');
  });
});
