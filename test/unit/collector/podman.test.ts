import { once } from 'node:events';
import { chownSync, mkdirSync, mkdtempSync, renameSync, symlinkSync } from 'node:fs';
import { createServer, type Server, type ServerResponse } from 'node:http';
import { dirname } from 'node:path';
import { afterEach, describe, expect, test } from '@jest/globals';
import { believed, type Evidence } from '../../../pkg/collector/podman/belief.ts';
import { PodmanEvents } from '../../../pkg/collector/podman/events.ts';
import { podman } from '../../../pkg/collector/podman/podman.ts';
import { toContainer } from '../../../pkg/collector/docker/containers.ts';
import { hostAt } from '../../../pkg/host/host.ts';
import { walkProcesses } from '../../../pkg/host/processes.ts';
import type { ReadContext } from '../../../pkg/model/collector.ts';
import { podmanClaim } from '../../../pkg/source/nomad/podman.ts';
import { processFacts } from '../../sim/listed.ts';
import { signal } from '../given.ts';
import { scratch } from '../scratch.ts';

const ALLOC = '04b54077-d61f-1250-f607-5f506d9e58ab';
const ID = 'a'.repeat(64);
const UID = process.getuid!() || 65534;
const SOCKET = `/run/user/${UID}/podman/podman.sock`;

const entry = (State = 'exited', home = '/alloc') => ({
  Id: ID,
  Names: [`/main-${ALLOC}`],
  State,
  Mounts: ['alloc', 'main/local'].map((path) => ({ Source: `${home}/${ALLOC}/${path}` })),
});
const claimOf = (container: ReturnType<typeof toContainer>) =>
  podmanClaim(container, { allocDirs: ['/alloc'], mountsDirs: [] });

const servers: Server[] = [];
afterEach(() => {
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

/** A host of its own in the scratch directory, on which the test plays a user's Podman. */
function node(named: string[] = []) {
  const host = hostAt(mkdtempSync(`${scratch}/`));
  const requests: string[] = [];
  const events = new PodmanEvents(host);
  const binds = { name: 'binds', list: () => [{ usersOf: () => [] }] };
  const readers = podman(host, { paths: () => ({ named, search: true }), claimOf, binds, events });
  async function serve(path: string, answer: (response: ServerResponse, url: string) => unknown) {
    mkdirSync(dirname(host.at(path)), { recursive: true });
    const server = createServer((request, response) => {
      requests.push(`${request.method} ${request.url}`);
      answer(response.setHeader('Libpod-Api-Version', '5.4.2'), request.url!);
    });
    servers.push(server);
    await once(server.listen(host.at(path)), 'listening');
    chownSync(host.at(path), UID, -1);
  }
  async function observe() {
    const notes: string[] = [];
    const shared = new Map<unknown, unknown>([[walkProcesses, []]]);
    const context: ReadContext = {
      signal,
      note: (text) => notes.push(text),
      once: (read) => (shared.has(read) ? shared : shared.set(read, read(context))).get(read) as never,
    };
    const [coverage] = await readers.coverage.list(context);
    return { containers: await readers.containers.list(context), coverage, notes };
  }
  const remove = (batch: Parameters<typeof readers.containers.remove>[0]) =>
    Promise.all(readers.containers.remove(batch, { signal, isShared: () => false }));
  return { host, requests, events, serve, observe, remove };
}

const listing =
  (...entries: unknown[]) =>
  (response: ServerResponse) =>
    response.end(JSON.stringify(entries));

describe("a user's socket", () => {
  test('is not missed on a node without Podman', async () => {
    expect(await node().observe()).toMatchObject({ containers: [], notes: [] });
  });

  test('is listed once, also by two names', async () => {
    const { host, serve, observe, requests } = node(['/podman.sock']);
    await serve(SOCKET, listing(entry()));
    symlinkSync(SOCKET, host.at('/podman.sock'));
    expect((await observe()).containers.map(({ id }) => id)).toEqual([`${UID}/${ID}`]);
    expect(requests).toHaveLength(1);
  });

  test.each<[string, (response: ServerResponse) => unknown]>([
    ['expected array', (response) => response.end('junk')],
    ['0.Id', listing({ ...entry(), Id: '../volumes/data' })],
    ['0.name', listing({ ...entry(), Names: [`/\x1b[2J-${ALLOC}`] })],
    ['larger than 8 MiB', (response) => response.end(' '.repeat(9 * 2 ** 20))],
    ['status 500', (response) => response.writeHead(500).end('{"message":"locked"}')],
    ['not Podman', (response) => (response.removeHeader('Libpod-Api-Version'), response.end('[]'))],
  ])('that answers badly is left out with a note: %s', async (text, answer) => {
    const { serve, observe } = node();
    await serve(SOCKET, answer);
    expect(await observe()).toMatchObject({ containers: [], notes: [expect.stringContaining(text)] });
  });

  test('that hangs delays one observation, and not the next', async () => {
    const { serve, observe, requests } = node();
    await serve(SOCKET, () => undefined);
    const notes = [`cannot list Podman at ${SOCKET}: no answer within 3s`];
    expect([(await observe()).notes, (await observe()).notes, requests.length]).toEqual([notes, notes, 1]);
  }, 20_000);

  test('is not followed when it has become a link to another socket', async () => {
    const { host, serve, observe, remove, requests } = node();
    await serve(SOCKET, listing(entry()));
    const { containers } = await observe();
    renameSync(host.at(SOCKET), host.at('/run/other.sock'));
    symlinkSync('../../../other.sock', host.at(SOCKET));
    await expect(remove(containers)).rejects.toThrow('not a socket that belongs to user');
    expect([(await observe()).containers, requests.length]).toEqual([[], 1]);
  });

  test("is not used when it is another user's", async () => {
    const { serve, observe, requests } = node();
    await serve(`/run/user/${UID - 1}/podman/podman.sock`, listing(entry()));
    expect([(await observe()).containers, requests]).toEqual([[], []]);
  });

  test("is asked to keep volumes, and cannot block an owner's teardown with a container that stays", async () => {
    const { serve, observe, remove, requests } = node();
    await serve(SOCKET, listing(entry()));
    await remove((await observe()).containers);
    expect(requests[1]).toBe(`DELETE /containers/${ID}?v=false&force=false`);
    expect(await observe()).toMatchObject({ containers: [], notes: [expect.stringContaining('still lists')] });
  });

  test('wakes the loop when the driver uses it', async () => {
    const { serve, observe, events } = node([SOCKET]);
    await serve(SOCKET, (response, url) => (url.startsWith('/events') ? response.write('{}\n') : response.end('[]')));
    const stop = new AbortController();
    const woken = new Promise((resolve) => events.watch(() => resolve('woken'), stop.signal));
    await observe();
    expect(await woken).toBe('woken');
    stop.abort();
  });
});

describe('a listed container', () => {
  const task = processFacts(7, 0, '/bin/app');
  const conmon = (uid: number) => ({ uid, container: ID, name: '', processes: [task] });
  const bound = { usersOf: () => [task] };
  function belief(uid: number, listed: ReturnType<typeof entry>, evidence: Partial<Evidence> = {}) {
    const container = toContainer(listed);
    const none = { conmons: [], members: [], binds: { usersOf: () => [] } };
    return believed(container, claimOf(container)!, { path: '', uid, inode: '' }, { ...none, ...evidence });
  }

  test("is not an allocation's by its name, or by its name and the shared directory alone", () => {
    const { Mounts } = entry();
    const claims = [[], Mounts.slice(0, 1), Mounts].map((some) => claimOf(toContainer({ ...entry(), Mounts: some })));
    expect(claims).toEqual([undefined, undefined, expect.objectContaining({ owner: ALLOC, task: 'main' })]);
  });

  test('of root runs in every state that is not known as ended, and while a process is in its cgroup', () => {
    const states = ['running', 'paused', 'stopping', 'unknown', 'stopped', 'exited', 'created', 'configured'];
    expect(states.filter((state) => belief(0, entry(state))!.live)).toEqual(states.slice(0, 4));
    expect(belief(0, entry('exited'), { members: [task] })!.live).toBe(true);
  });

  test.each([`/nomad.slice/libpod-conmon-${ID}.scope`, `/user.slice/user-1000.slice/user@1000.service/${ID}`])(
    'of root is not kept running by a process in %s',
    (path) => expect(belief(0, entry('exited'), { members: [{ ...task, cgroups: [path] }] })!.live).toBe(false),
  );

  test("of a user runs only if that user's conmon has a process with the directory mounted", () => {
    expect(belief(1000, entry('exited'), { conmons: [conmon(1000)], binds: bound })).toMatchObject({ live: true });
    expect(belief(1000, entry('running'), { conmons: [conmon(1000)] })).toBeUndefined();
    const claimsAnothers = belief(1000, entry('running'), { conmons: [conmon(0)], members: [task], binds: bound });
    expect(claimsAnothers).toMatchObject({ live: false, id: `1000/${ID}`, processes: [], binds: [] });
  });

  test("of a user is left out when it has stopped, and is another client's", () => {
    expect(belief(1000, entry('exited', '/srv/other'))).toBeUndefined();
  });
});
