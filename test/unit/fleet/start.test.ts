import { describe, expect, test } from '@jest/globals';
import type { ObjectApi } from '../../../pkg/fleet/kubernetes/api.ts';
import { kubernetesStore } from '../../../pkg/fleet/kubernetes/store.ts';
import { Refused } from '../../../pkg/fleet/refused.ts';
import { Reporter } from '../../../pkg/fleet/reporter.ts';
import type { Store } from '../../../pkg/fleet/store.ts';
import { type Clock, pause } from '../../../pkg/model/clock.ts';
import { Blind } from '../../../pkg/model/verdict.ts';
import type { StoreCommands } from '../../../pkg/reconcile/store-commands.ts';
import { WakeTimer } from '../../../pkg/reconcile/wake-timer.ts';
import { ApiServer } from '../../sim/api-server.ts';
import { seeded, Time } from '../../sim/time.ts';

const NODES = Array.from({ length: 50 }, (_, n) => `node-${n}`);
const IDENTITY = { mode: 'enforce', version: 'test', sources: [], heartbeatMs: 300_000, maxObjects: 100 };
const log = { info: () => undefined, warn: () => undefined };

/** Each node has one Leak object, and the store's last change was not to a Leak. */
async function fleet(nodes = NODES) {
  const time = new Time();
  const now = () => time.now;
  const clock: Clock = { wall: now, monotonic: now, after: (ms, fire) => time.after(ms, fire), random: seeded(1) };
  const server = new ApiServer();
  const api = server.client(async () => undefined);
  const create = (kind: string, node: string) =>
    api.create({ kind, metadata: { name: node }, spec: { node, owner: { source: 'nomad', id: node } } } as never);
  for (const node of nodes) await create('Leak', node);
  await create('NodeReport', 'another');
  server.writes = 0;

  const listsFromEtcd: unknown[] = [];
  const list: ObjectApi['list'] = (of) => (of.kind === 'Leak' && listsFromEtcd.push(of.node), api.list(of));
  const reporterOf = (node: string, store: Store) => new Reporter(store, { node, ...IDENTITY }, clock, log);
  /** What the agent knows when its first pass begins, and when that is. */
  async function start(node: string, changed: Partial<ObjectApi> = {}): Promise<StoreCommands & { at: number }> {
    const reporter = reporterOf(node, kubernetesStore({ ...api, list, ...changed }));
    await reporter.start(new WakeTimer(clock), new AbortController().signal);
    return { ...reporter.commands(), at: time.now };
  }
  const after = async <T>(work: Promise<T>) => (await time.run(20_000), work);
  const hold = (node: string) => server.say('leaks', { metadata: { name: node } }, { hold: true });
  const stopCache = async () => (server.cacheStopsAt = Number((await api.count('Leak')).version));
  return { clock, server, api, create, listsFromEtcd, reporterOf, start, after, hold, stopCache };
}

describe('when an agent starts', () => {
  test('in a large fleet, no list reads every leak from etcd, and few agents write', async () => {
    const { clock, server, listsFromEtcd, start, after } = await fleet();
    const known = await after(Promise.all(NODES.map((node, n) => pause(clock, n * 100).then(() => start(node)))));
    expect(known.map(({ objects }) => objects?.map(({ name }) => name))).toEqual(NODES.map((node) => [node]));
    expect(listsFromEtcd).toEqual([]);
    expect(server.writes).toBeLessThan(5);
  });

  test('in a small fleet, it neither waits nor writes', async () => {
    const { server, start, after } = await fleet(NODES.slice(0, 5));
    expect(await after(start('node-1'))).toMatchObject({ at: 0, objects: [{ name: 'node-1' }] });
    expect(server.writes).toBe(0);
  });

  test('it knows a hold that the cache lacks', async () => {
    const { start, after, hold, stopCache } = await fleet();
    await stopCache();
    hold('node-1');
    expect((await after(start('node-1'))).objects).toMatchObject([{ hold: true }]);
  });

  test('it knows a hold on an object that the cache lacks', async () => {
    const { create, start, after, hold, stopCache } = await fleet();
    await stopCache();
    await create('Leak', 'new');
    hold('new');
    expect((await after(start('new'))).objects).toMatchObject([{ hold: true }]);
  });

  test('it does not take an approval from the cache that has been withdrawn', async () => {
    const { server, start, after, stopCache } = await fleet();
    const leak = { metadata: { name: 'node-1' } };
    server.say('leaks', leak, { approved: true });
    await stopCache();
    server.say('leaks', leak, { approved: false });
    expect((await after(start('node-1'))).objects).toMatchObject([{ approved: false }]);
  });

  test('it reads its commands although it may not write', async () => {
    const { start, after } = await fleet();
    const annotate = () => Promise.reject(new Refused('other', 'forbidden'));
    expect((await after(start('node-1', { annotate }))).objects).toHaveLength(1);
  });

  test.each([
    ['waits for a server that asks for a wait', 'RateLimited', [{ hold: true }]],
    ['does not wait for a server that is down', 'Unreachable', undefined],
  ] as const)('its first pass %s', async (_, reason, objects) => {
    const { api, start, after, hold } = await fleet();
    hold('node-1');
    let asked = 0;
    const count: ObjectApi['count'] = (kind) => (asked++ ? api.count(kind) : Promise.reject(new Blind(reason, '')));
    const known = await after(start('node-1', { count }));
    expect(known.objects?.map((object) => ({ hold: object.hold }))).toEqual(objects);
  });

  test('its first pass does not wait for ever', async () => {
    const { start, after } = await fleet();
    const count = () => Promise.reject(new Blind('RateLimited', ''));
    expect((await after(start('node-1', { count }))).at).toBe(10_000);
  });
});

test('agents whose writes failed together do not try again together', async () => {
  const { clock, api, reporterOf, after } = await fleet([]);
  const times = new Set<number>();
  const publish = () => (times.add(clock.monotonic()), Promise.reject(new Error('timed out')));
  const link = () => ({ publish, follow: () => undefined, commands: () => ({}) });
  const store = { ...kubernetesStore(api), link };
  const { signal } = new AbortController();
  await after(
    Promise.all(NODES.slice(0, 5).map((node) => reporterOf(node, store).start(new WakeTimer(clock), signal))),
  );
  expect(times.size).toBeGreaterThan(15);
});

test('a fleet that is only to be shown costs one list of each kind', async () => {
  const { api } = await fleet(NODES.slice(0, 3));
  const kinds: string[] = [];
  const store = kubernetesStore({ ...api, list: (of) => (kinds.push(of.kind), api.list(of)) });
  expect(await store.readNodes(undefined, 'show')).toEqual(await kubernetesStore(api).readNodes());
  expect(kinds).toEqual(['NodeReport', 'Leak']);
});
