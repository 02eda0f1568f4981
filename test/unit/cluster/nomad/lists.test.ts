import { describe, expect, test } from '@jest/globals';
import { SIZES } from '../../../../pkg/cluster/nomad/sizes.ts';
import { nomadRecords } from '../../../../pkg/cluster/nomad/source.ts';
import { systemClock } from '../../../../pkg/host/clock.ts';
import { isCollector, type Removal } from '../../../../pkg/model/collector.ts';
import { EMPTY_LEDGER } from '../../../../pkg/model/ledger.ts';
import { askServer } from '../../../../pkg/reconcile/ask-server.ts';
import { observe } from '../../../../pkg/reconcile/observe.ts';
import { AS_IF_LARGE, Cluster } from '../../../sim/cluster/cluster.ts';
import type { Allocation } from '../../../sim/cluster/servers.ts';

/** Six allocations, each with a service name of its own, and a source that has read them. */
async function listed(more: Partial<Allocation> = {}, before?: 'not yet') {
  const cluster = new Cluster();
  const { servers } = cluster;
  servers.state.index = 1000;
  const all = [0, 1, 2, 3, 4, 5].map((n) => cluster.place({ service: `web${n}`, ...more }));
  const link = { token: 'first', answersLeft: Infinity, deleted: 0 };
  let asked: string[] = [];
  const get = async (path: string) => {
    if (link.answersLeft-- <= 0) throw new Error('timed out');
    asked.push(path);
    return servers.reply(path);
  };
  const remove = async () => (link.deleted++, { status: 200, headers: {}, body: '' });
  const source = nomadRecords(
    { get, delete: remove, credentials: () => link.token },
    {
      consul: async (request) => (asked.push(request.path), cluster.catalog.reply(request)),
      sizes: { ...AS_IF_LARGE, roundMs: SIZES.roundMs },
    },
  );
  const pass = async () => {
    asked = [];
    const host = await observe(source.needs, systemClock);
    const { judged, blind } = await askServer(source, host, EMPTY_LEDGER, new Set(['service']), systemClock);
    const unwanted = judged.filter(({ verdict }) => verdict.is === 'unwanted');
    return {
      blind,
      asked,
      owners: judged.length,
      names: asked.flatMap((path) => /^\/v1\/service\/(\w+)/.exec(path)?.[1] ?? []),
      leaks: unwanted.map(({ owner, verdict }) => `${all.findIndex(({ id }) => id === owner.id)} ${verdict.reason}`),
      removeFirst() {
        const postpone = (why: string) => {
          throw new Error(why);
        };
        const removal = { signal: new AbortController().signal, postpone } as unknown as Removal;
        return Promise.all(source.needs.filter(isCollector)[0].remove(unwanted[0].resources, removal));
      },
    };
  };
  if (!before) await pass();
  return { cluster, servers, all, link, pass };
}

const ENDED = { status: 'complete', exited: true } as const;

describe('the lists that the controller keeps', () => {
  test.each([
    ['Nomad', {}],
    ['Consul', { inConsul: true }],
    ['claims', { claims: true }],
  ])('cost a quiet pass six requests, with records in %s', async (_, more) => {
    const { asked, owners } = await (await listed(more)).pass();
    expect([asked.length, owners]).toEqual([6, 'claims' in more ? 12 : 6]);
  });

  test('show a new name and an ended allocation in the next pass, without reading the other names', async () => {
    const { cluster, servers, all, pass } = await listed();
    cluster.place({ service: 'fresh' });
    expect(await pass()).toMatchObject({ names: ['fresh'], owners: 7 });
    servers.update(all[2], ENDED);
    expect((await pass()).leaks).toEqual(['2 Terminated']);
  });

  test('never show a registration that has gone as a leak', async () => {
    const { cluster, servers, all, pass } = await listed();
    cluster.place({ service: 'web2' });
    servers.update(all[2], ENDED);
    servers.deregister(all[2]);
    expect(await pass()).toMatchObject({ leaks: [], owners: 6 });
  });

  test('show an allocation that was purged between two passes by the end of the next round', async () => {
    const { cluster, servers, all, pass } = await listed();
    servers.update(all[0], undefined);
    expect((await pass()).leaks).toEqual([]);
    await cluster.time.run(SIZES.roundMs);
    const round = [await pass(), await pass(), await pass()];
    expect(round.map(({ blind, leaks }) => blind ?? leaks)).toEqual([[], [], ['0 Forgotten']]);
  });

  test('let no forgotten allocation go before the brake can count the others', async () => {
    const { servers, all, link, pass } = await listed();
    servers.update(all[0], ENDED);
    await pass();
    for (const one of all.slice(0, 5)) servers.update(one, undefined);
    const first = await pass();
    expect(first.leaks).toEqual(['0 Forgotten']);
    await expect(first.removeFirst()).rejects.toThrow('still reading');
    const second = await pass();
    await second.removeFirst();
    expect([second.leaks.length, link.deleted]).toEqual([5, 1]);
  });

  test("count a service in Consul's catalog that is first read after its allocation was purged", async () => {
    const { cluster, servers, all, pass } = await listed({ inConsul: true });
    cluster.catalog.agents.delete('a');
    all.push(cluster.place({ inConsul: true }));
    await pass();
    servers.update(all[6], undefined);
    await cluster.time.run(SIZES.roundMs);
    // Consul cannot be read until the list of allocations has been read again.
    cluster.catalog.distortions.filtered++;
    for (let n = 0; n < 4; n++) await pass();
    cluster.catalog.distortions.filtered--;
    await pass();
    expect((await pass()).leaks).toEqual(['6 Forgotten']);
  });

  test.each<[string, (given: Awaited<ReturnType<typeof listed>>) => unknown]>([
    ['the index goes back', ({ servers }) => (servers.state.allocationsIndex = 500)],
    [
      'the same index comes with another newest allocation',
      ({ servers, all }) => {
        const [placement] = servers.state.placements.values();
        servers.state.placements.set({ ...all[1], id: '99999999-aaaa-aaaa-aaaa-aaaaaaaaaaaa' }, placement);
      },
    ],
    ['another cluster answers', ({ servers }) => (servers.keys = ['other'])],
    ['the token changes', ({ link }) => (link.token = 'second')],
  ])('are dropped when %s', async (_, change) => {
    const given = await listed();
    given.servers.state.placements.delete(given.all[0]);
    change(given);
    const { names, leaks } = await given.pass();
    expect([names.length, leaks]).toEqual([6, ['0 Forgotten']]);
  });

  test('are read over several passes when the first cannot read them all, and nothing is judged until then', async () => {
    const { link, pass } = await listed({}, 'not yet');
    const outcomes = [];
    for (let n = 0; n < 5; n++) {
      link.answersLeft = 8;
      const { blind, owners } = await pass();
      outcomes.push(blind ? 'blind' : owners);
    }
    expect([outcomes[0], new Set(outcomes)]).toEqual(['blind', new Set(['blind', 6])]);
  });
});
