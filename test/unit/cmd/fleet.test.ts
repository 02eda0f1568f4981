import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { paused, withHold } from '../../../pkg/reconcile/operator-commands.ts';
import { changesDuring, MINUTE, say } from '../given.ts';
import { closeOutput, fleetWithLeak, printed, start } from './given.ts';

const itemsOf = ({ out }: { out: string }) => JSON.parse(out).items;
const fails = (why: string) => () => Promise.reject(new Error(why));

describe.each(['nomad', 'kubernetes'] as const)('on %s', (store) => {
  test('get lists a leak with its node, and each filter narrows the list', async () => {
    const { allocgc, leaked } = await fleetWithLeak(store);
    expect(await allocgc('get')).toMatchObject({
      status: 0,
      out: expect.stringMatching(/^NODE +OWNER .*\nnode +\w{8} .* Confirmed +Forgotten /),
      err: '',
    });
    const [leak] = itemsOf(await allocgc('get', { output: 'json', node: 'node', source: 'nomad', kind: 'container' }));
    expect(leak).toMatchObject({ kind: 'Leak', spec: { node: 'node', owner: { id: leaked.id } } });
    for (const filter of [{ phase: 'Held' }, { reason: 'Terminated' }, { source: 'swarm' }, { namespace: 'other' }])
      expect(await allocgc('get', filter)).toMatchObject({ status: 0, out: '', err: 'no leaks found\n' });
    expect((await allocgc('get', { node: 'nod' })).err).toMatch(/no node with the name or ID "nod"/);
  });

  test('a silent node is never shown as clean', async () => {
    const { allocgc, world } = await fleetWithLeak(store);
    expect((await allocgc('nodes')).out).toMatch(/\nnode +agent +report +1\.2\.3 +\w+ ago +1 +ok\n$/);
    world.stopAgent();
    await world.time.run(16 * MINUTE);
    const { status, err } = await allocgc('get', { phase: 'Held' });
    expect([status, err]).toEqual([
      1,
      expect.stringMatching(/^there may be leaks .* node is silent: .* since 20\S+Z\n$/),
    ]);
    expect((await allocgc('nodes')).out).toMatch(/ 1\? +silent\n/);
    expect(itemsOf(await allocgc('nodes', { output: 'json' }))[0].status.conditions).toMatchObject([
      { type: 'Ready', status: 'False' },
      { type: 'Stale', status: 'True' },
    ]);
    expect((await allocgc('explain', { port: '8080' })).status).toBe(1);
    expect(await allocgc('pause')).toMatchObject({
      status: 0,
      out: 'fleet paused\ntaken up by 0 of 1 agent\n',
      err: 'not yet taken up on node: it is silent\n',
    });
  });

  test('explain names the node, the holder and a command that removes the leak', async () => {
    const { allocgc, world, leaked } = await fleetWithLeak(store);
    const { out } = await allocgc('explain', { port: '8080' });
    expect(out).toMatch(new RegExp(`^Port 8080 on node is held by ${leaked.id.slice(0, 8)} .*, a leak\\.\n`));
    expect(out).toContain(`allocgc approve ${leaked.id} --fleet --node node\n`);
    expect((await allocgc(`explain ${leaked.id.slice(0, 8)}`, { output: 'name' })).out).toBe(`${leaked.id}\n`);
    expect(await allocgc('explain', { port: '8082' })).toMatchObject({ status: 1, out: '' });
    expect((await allocgc('explain', { pid: '1' })).err).toMatch(/on its node/);

    expect((await allocgc(`approve ${leaked.id.slice(0, 8)}`)).err).toContain(`Did you mean ${leaked.id}?`);
    expect(await changesDuring(world, MINUTE)).toBe(0);
    const approved = await allocgc(`approve ${leaked.id}`, { node: 'node' });
    expect(approved).toMatchObject({ status: 0, err: '' });
    expect(approved.out).toMatch(/ approved on node\ntaken up by 1 of 1 agent\n$/);
    await world.time.run(MINUTE);
    expect(world.node.remainsOf(leaked)).toEqual([]);
    expect((await allocgc(`approve ${leaked.id}`)).err).toMatch(/collected already/);
  });

  test('an approval is refused at once under a hold or a pause, and works after each has ended', async () => {
    const { allocgc, world, leaked } = await fleetWithLeak(store);
    const stops = [
      [`hold ${leaked.id.slice(0, 8)}`, `release ${leaked.id}`, {}, 'an operator holds it'],
      ['pause', 'resume', { node: 'node' }, 'its node is paused'],
      ['pause', 'resume', {}, 'the fleet is paused'],
    ] as const;
    const takenUp = { status: 0, out: expect.stringMatching(/\ntaken up by 1 of 1 agent\n$/) };
    for (const [stop, end, options, why] of stops) {
      expect(await allocgc(stop, options)).toMatchObject(takenUp);
      expect(await allocgc(`approve ${leaked.id}`)).toMatchObject({ status: 1, err: expect.stringContaining(why) });
      expect(itemsOf(await allocgc(`explain ${leaked.id}`, { output: 'json' }))[0].next).toContain(end);
      expect(await allocgc(end, options)).toMatchObject(takenUp);
      expect(await changesDuring(world, MINUTE)).toBe(0);
    }
    expect(await allocgc(`approve ${leaked.id}`)).toMatchObject(takenUp);
  });

  test('a command that the agent refuses is status 1', async () => {
    const { allocgc, world, leaked, startAgent } = await fleetWithLeak(store);
    world.stopAgent();
    await say(world, (ledger) => withHold(ledger, [leaked.id], true));
    world.time.after(1000, startAgent);
    const result = await allocgc(`approve ${leaked.id}`, { output: 'json' });
    expect([result.status, result.err]).toEqual([1, expect.stringMatching(/^refused on node: /)]);
    expect(itemsOf(result)).toMatchObject([{ command: 'approve', takenUp: [], refused: [{ node: 'node' }] }]);
    expect(await changesDuring(world, MINUTE)).toBe(0);
  });

  test('a command waits for an agent that is down, and says so', async () => {
    const { allocgc, world, leaked, startAgent } = await fleetWithLeak(store);
    world.stopAgent();
    expect(await allocgc(`hold ${leaked.id}`)).toMatchObject({
      status: 0,
      out: expect.stringContaining('taken up by 0 of 1 agent'),
      err: 'not yet taken up on node: it has not answered\n',
    });
    startAgent();
    await world.time.run(MINUTE);
    expect(itemsOf(await allocgc('get', { output: 'json' }))[0].status.hold).toBe(true);
  });

  test('the pause is stored although no report can be read, with who gave it and why', async () => {
    const { allocgc, fleet } = await fleetWithLeak(store);
    const broken: typeof fleet.store = {
      ...fleet.store,
      whoAmI: () => Promise.resolve('ops'),
      readNodes: fails('denied'),
      followNodes: ({ changed }) => (changed(new Error('denied')), () => undefined),
    };
    const result = await allocgc('pause', { reason: 'restore' }, { ...fleet, store: broken });
    expect(result).toMatchObject({ status: 0, out: 'fleet paused\n', err: expect.stringMatching(/is stored.*denied/) });
    expect((await allocgc('get')).err).toMatch(
      /^the fleet was paused by \S+@\S+ \((token|user) ops\) at .*\(restore\)/,
    );
    expect((await allocgc('pause', { reason: 'x'.repeat(201) })).err).toMatch(/--reason: it is longer/);
  });

  test('a store that never names the caller does not keep the pause out', async () => {
    const { allocgc, fleet } = await fleetWithLeak(store);
    const slow = { ...fleet.store, whoAmI: () => new Promise<never>(() => undefined) };
    expect((await allocgc('pause', {}, { ...fleet, store: slow })).out).toBe(
      'fleet paused\ntaken up by 1 of 1 agent\n',
    );
  });

  test('resume ends only what is on, and names the nodes that stay paused', async () => {
    const { allocgc, fleet, world } = await fleetWithLeak(store);
    expect(await allocgc('resume')).toMatchObject({ status: 0, out: '', err: expect.stringMatching(/neither/) });
    expect(await fleet.store.readControl()).toEqual({});

    const at = new Date(fleet.clock.wall()).toISOString();
    await fleet.store.setSwitch('brake', { isOn: true, at, by: 'controller', reason: 'many' });
    await say(world, paused);
    await world.time.run(MINUTE);
    expect((await allocgc('nodes')).out).toMatch(/ paused,fleet-braked\n/);
    const { status, out, err } = await allocgc('resume');
    expect([status, out]).toEqual([0, expect.stringMatching(/^fleet brake released; .* by controller .*\n.* 1 of 1 /)]);
    expect(err).toMatch(/^1 node has a pause of its own: node\./);
    expect(await fleet.store.readControl()).toEqual({ brake: expect.objectContaining({ isOn: false }) });
  });

  test('a watch prints a leak again only when it changes', async () => {
    const { world, fleet, leaked } = await fleetWithLeak(store);
    const watching = start('get', { watch: true }, fleet);
    const rowsAfter = async (ms: number) => {
      await sleep(50).then(() => world.time.run(ms));
      await sleep(600);
      return printed.out.match(/^(NODE|node +\S+ +\S+ +\w+)/gm)?.map((row) => row.split(/ +/).at(-1));
    };
    expect(await rowsAfter(6 * MINUTE)).toEqual(['NODE', 'Confirmed']);
    await say(world, (ledger) => withHold(ledger, [leaked.id], true));
    expect(await rowsAfter(MINUTE)).toEqual(['NODE', 'Confirmed', 'Held']);
    closeOutput();
    expect((await watching).status).toBe(0);
  });
});

test('a fleet in which nobody reports is not clean', async () => {
  const { allocgc, variables } = await fleetWithLeak('nomad');
  for (const { path } of variables.under('allocgc/reports/')) variables.purge(path);
  expect(await allocgc('get')).toMatchObject({ status: 1, err: expect.stringMatching(/^no agent reports.*\n$/) });
});

test('resume ends a pause that a restored store has lost, also from a machine whose clock is behind', async () => {
  const { allocgc, variables, fleet, world } = await fleetWithLeak('nomad');
  await fleet.store.setSwitch('pause', { isOn: true, at: new Date(fleet.clock.wall() + 60 * MINUTE).toISOString() });
  await world.time.run(MINUTE);
  variables.purge('allocgc/control');
  expect((await allocgc('resume')).out).toMatch(/^fleet resumed.*\ntaken up by 1 of 1 agent\n$/);
  expect((await allocgc('nodes')).out).toMatch(/ ok\n$/);
});

test.each(['+275760-09-13T00:00:00.000Z', 'never'])('a forged pause at %s does not spoil resume', async (at) => {
  const { allocgc, variables, fleet } = await fleetWithLeak('nomad');
  await allocgc('pause');
  const [{ items }] = variables.under('allocgc/reports/');
  const report = JSON.parse(items.report);
  report.spec.node = 'forged';
  report.status.fleet.pause.at = at;
  variables.put('allocgc/reports/00000000-0000-0000-0000-00000000000f', { ...items, report: JSON.stringify(report) });
  expect((await allocgc('resume')).out).toMatch(/taken up by 1 of 2 agents/);
  const { pause } = await fleet.store.readControl();
  expect([pause!.isOn, Date.parse(pause!.at) < fleet.clock.wall() + MINUTE]).toEqual([false, true]);
});

test('a live allocation is held by its node and full ID', async () => {
  const { allocgc, wanted, world } = await fleetWithLeak('nomad');
  expect((await allocgc(`hold ${wanted.id}`)).err).toMatch(/give --node and its full ID/);
  expect((await allocgc(`hold ${wanted.id}`, { node: 'node' })).status).toBe(0);
  await world.time.run(MINUTE);
  expect(JSON.parse(world.disk.ledger!).owners[`nomad/${wanted.id}`].hold).toBe(true);
});

test('a report that cannot be read is named, and the other nodes are still listed', async () => {
  const { allocgc, variables, leaked } = await fleetWithLeak('nomad');
  variables.put('allocgc/reports/00000000-0000-0000-0000-00000000000f', { version: '1', report: '{' });
  expect(await allocgc('get', { output: 'name' })).toMatchObject({
    status: 1,
    out: `${leaked.id}\n`,
    err: expect.stringMatching(/0f is unreadable: .*not JSON\n$/),
  });
  expect((await allocgc('nodes')).out).toMatch(/0f +agent +- +- +- +\? +unreadable\n/);
});
