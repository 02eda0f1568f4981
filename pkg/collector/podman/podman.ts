import type { Binds } from '../../host/binds.ts';
import type { Host } from '../../host/host.ts';
import { walkProcesses } from '../../host/processes.ts';
import type { Collector, ReadContext, Reader } from '../../model/collector.ts';
import { groupBy } from '../../model/group.ts';
import type { Container } from '../../model/kinds/runtime.ts';
import { eachOf } from '../batch.ts';
import type { DockerCall } from '../docker/client.ts';
import { GONE, NOT_RUNNING, stopSignalOf } from '../docker/containers.ts';
import { believed, type Claim, type PodmanContainer } from './belief.ts';
import { conmonsAmong } from './conmon.ts';
import type { PodmanEvents } from './events.ts';
import { findSocket, ROOT_SOCKET } from './socket.ts';
import { type SocketPaths, type Store, Stores } from './stores.ts';

/** How many stopped containers of one user are taken at a time. Each may cost a request to the scheduler's server. */
const MOST_STOPPED = 200;
const USER_REMOVAL_MS = 20_000;
/** How long a user's store has to wait before it may delay the same owner's teardown again. */
const SET_ASIDE_MS = 10 * 60_000;

/** What was listed of Podman, and what was not. */
export interface PodmanCoverage {
  readonly stores: readonly Pick<Store, 'path' | 'expected' | 'problem'>[];
  /** The names of root's running containers that no store lists. */
  readonly unlisted: readonly string[];
}

export interface PodmanOptions {
  readonly paths: (context: ReadContext) => SocketPaths;
  /** Undefined for a container that is not the scheduler's. Those are not listed. */
  readonly claimOf: (container: Container, context: ReadContext) => Claim | undefined;
  readonly binds: Reader<Binds>;
  readonly events: Pick<PodmanEvents, 'follow'>;
}

export interface Podman {
  readonly containers: Collector<PodmanContainer>;
  /** Lists exactly one item. */
  readonly coverage: Reader<PodmanCoverage>;
  /** The IDs of the containers that `containers` lists from root's stores, or from the socket at this path. */
  readonly idsAt: (context: ReadContext, path: string | undefined) => Promise<string[]>;
}

const turnOf = ({ socket, claim }: PodmanContainer): string => `${socket.uid} ${claim.owner}`;

/** Every store of Podman on this host, through its Docker-compatible API. A store that fails blinds no pass. */
export function podman(host: Host, options: PodmanOptions): Podman {
  const stores = new Stores(host, options.paths);
  /** When a user's store was last asked to remove an owner's containers. */
  const askedAt = new Map<string, number>();

  async function read(context: ReadContext): Promise<{ containers: PodmanContainer[]; coverage: PodmanCoverage }> {
    const processes = context.once(walkProcesses);
    const conmons = conmonsAmong(processes);
    const found = await stores.read(context);
    const hasAny = found.some(({ containers }) => containers.length > 0);
    const [binds] = hasAny ? await options.binds.list(context) : [];
    const conmonsOf = groupBy(conmons, ({ container }) => [container]);
    const membersOf = groupBy(hasAny ? processes : [], ({ container }) => (container ? [container] : []));

    const listed = found.flatMap(({ socket, containers }) => {
      if (!socket || !binds) return [];
      const own = containers.flatMap((one) => {
        const claim = options.claimOf(one, context);
        const evidence = { conmons: conmonsOf.get(one.id) ?? [], members: membersOf.get(one.id) ?? [], binds };
        return (claim && believed(one, claim, socket, evidence)) ?? [];
      });
      return socket.uid === 0 ? own : [...own.filter(({ live }) => live), ...stoppedToRemove(own, context)];
    });
    // One store may be served on two sockets.
    const containers = [...new Map(listed.map((one) => [one.id, one])).values()];

    for (const { path, problem, socket } of found)
      if (problem && (socket ?? path !== ROOT_SOCKET)) context.note(`cannot list Podman at ${path}: ${problem}`);
    // A stream keeps a socket-activated service running, so a store that the scheduler does not use gets none.
    const inUse = new Set(containers.flatMap(({ socket, live }) => (live ? socket : [])));
    options.events.follow(
      found.flatMap(({ socket, expected, problem }) =>
        socket && !problem && (expected || inUse.has(socket)) ? socket : [],
      ),
    );
    const known = new Set(found.flatMap((one) => (one.socket?.uid === 0 ? one.containers.map(({ id }) => id) : [])));
    const unlisted = conmons.filter(({ uid, container }) => uid === 0 && !known.has(container)).map(({ name }) => name);
    return { containers, coverage: { stores: found, unlisted } };
  }

  /** A container that is never removed would block the later steps of its owner. A user's store gets one try at a time. */
  function stoppedToRemove(all: readonly PodmanContainer[], context: ReadContext): PodmanContainer[] {
    for (const [turn, at] of askedAt) if (performance.now() - at > SET_ASIDE_MS) askedAt.delete(turn);
    const stopped = all.filter(({ live }) => !live);
    const stuck = stopped.find((one) => askedAt.has(turnOf(one)));
    if (stuck) {
      context.note(
        `Podman at ${stuck.socket.path} still lists container ${stuck.name} after it was asked to remove it`,
      );
    }
    return stopped.filter((one) => !askedAt.has(turnOf(one))).slice(0, MOST_STOPPED);
  }

  /** Without `force`, Podman itself refuses to remove a task that has started again. Without `v`, it keeps the volumes. */
  async function remove(one: PodmanContainer, signal: AbortSignal): Promise<void> {
    const { socket, podmanId } = one;
    const call: DockerCall = (api) => api.getContainer(podmanId).remove({ v: false, force: false });
    if (socket.uid === 0) {
      await stores.ask(socket, call, signal, [GONE]);
      return;
    }
    const timeout = AbortSignal.timeout(USER_REMOVAL_MS);
    await stores
      .ask(socket, call, AbortSignal.any([signal, timeout]), [GONE])
      .finally(() => askedAt.set(turnOf(one), performance.now()));
  }

  const containers: Collector<PodmanContainer> = {
    name: 'Podman',
    kinds: ['container'],
    via: 'podman',
    list: async (context) => (await context.once(read)).containers,

    remove(batch, { signal }) {
      // Each store has its own queue, so that one which hangs delays no other.
      const outcomes = new Map<PodmanContainer, Promise<void>>();
      for (const some of groupBy(batch, ({ socket }) => [socket.inode]).values()) {
        const first = eachOf(some, signal, (one) => remove(one, signal));
        // A container can be removed only after those that have joined its network, as with `network_mode = "task:…"`.
        const again = async (one: PodmanContainer, error: unknown): Promise<void> => {
          const results = await Promise.allSettled(first);
          if (results.every(({ status }) => status === 'rejected')) throw error;
          signal.throwIfAborted();
          await remove(one, signal);
        };
        some.forEach((one, i) =>
          outcomes.set(
            one,
            Promise.resolve(first[i]).catch((error: unknown) => again(one, error)),
          ),
        );
      }
      return batch.map((one) => outcomes.get(one) ?? Promise.resolve());
    },

    async kill({ socket, podmanId, state }, name, signal) {
      const ask = (call: DockerCall, tolerated: readonly number[]): Promise<unknown> => {
        signal.throwIfAborted();
        return stores.ask(socket, call, signal, tolerated);
      };
      const chosen = name ?? stopSignalOf(await ask((api) => api.getContainer(podmanId).inspect(), [GONE]));
      // A frozen process handles no signal, and under cgroup v1 not even SIGKILL ends it.
      if (state === 'paused') await ask((api) => api.getContainer(podmanId).unpause(), [GONE]);
      await ask((api) => api.getContainer(podmanId).kill({ signal: chosen }), [GONE, NOT_RUNNING]);
    },
  };

  return {
    containers,
    coverage: { name: "Podman's sockets", list: async (context) => [(await context.once(read)).coverage] },
    async idsAt(context, path) {
      const inode = path && findSocket(host, path)?.inode;
      const { containers: all } = await context.once(read);
      return all.filter(({ socket }) => socket.uid === 0 || socket.inode === inode).map(({ podmanId }) => podmanId);
    },
  };
}
