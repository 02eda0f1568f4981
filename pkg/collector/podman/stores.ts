import { z } from 'zod';
import type { Host } from '../../host/host.ts';
import type { ReadContext } from '../../model/collector.ts';
import type { Container } from '../../model/kinds/runtime.ts';
import { messageOf } from '../../model/verdict.ts';
import { complaintOf, type DockerCall } from '../docker/client.ts';
import { containerList, toContainer } from '../docker/containers.ts';
import { conform } from '../shape.ts';
import { callAt, findSocket, ROOT_SOCKET, type Socket, usualSockets } from './socket.ts';

/** Both are well within an observation's limit, and leave time for systemd to start the service. */
const PATIENCE_MS = { expected: 10_000, other: 3000 };
/** How long a user's socket that did not answer in time is left alone, so that it does not slow every pass. */
const REST_MS = 60_000;
const USER_REPLY_BYTES = 8 * 2 ** 20;

/** Podman allows nothing else, and these reach logs and the ledger. */
const plainNames = z.array(
  z.object({ name: z.string().regex(/^[\w.-]{0,1000}$/), state: z.string().regex(/^\w{1,20}$/) }),
);

/** One reading of a store. */
export interface Store {
  readonly path: string;
  /** The scheduler puts its containers there, so nothing can be shown to have ended while it is not listed. */
  readonly expected: boolean;
  readonly socket?: Socket;
  /** All of them, whoever made them. */
  readonly containers: readonly Container[];
  /** Why it could not be listed. */
  readonly problem?: string;
}

export interface SocketPaths {
  /** The scheduler's. When there is none, it uses root's. */
  readonly named: readonly string[];
  /** Whether the usual places are searched too. */
  readonly search: boolean;
}

/** Finds and lists Podman's stores. One that fails is reported as that, and hides no other. */
export class Stores {
  readonly #host: Host;
  readonly #paths: (context: ReadContext) => SocketPaths;
  readonly #restsUntil = new Map<string, number>();

  constructor(host: Host, paths: (context: ReadContext) => SocketPaths) {
    this.#host = host;
    this.#paths = paths;
  }

  readonly read = (context: ReadContext): Promise<Store[]> =>
    Promise.all(
      this.#find(this.#paths(context)).map(async (store) =>
        store.socket ? this.#list(store, store.socket, context.signal) : store,
      ),
    );

  /** Returns the reply's JSON. Undefined for an empty one, and for a status in `tolerated`. */
  async ask(
    socket: Socket,
    call: DockerCall,
    signal: AbortSignal,
    tolerated: readonly number[] = [],
  ): Promise<unknown> {
    const maxBytes = socket.uid === 0 ? undefined : USER_REPLY_BYTES;
    const reply = await callAt(this.#host, socket, call, { signal, timeoutMs: 60_000, maxBytes });
    if (!reply.headers['libpod-api-version']) throw new Error('what answers there is not Podman');
    if (reply.status === 204 || tolerated.includes(reply.status)) return undefined;
    if (reply.status !== 200) throw new Error(`Podman answered with status ${reply.status}: ${complaintOf(reply)}`);
    return reply.value;
  }

  #find({ named, search }: SocketPaths): Store[] {
    const expected = named.length > 0 ? named : [ROOT_SOCKET];
    const inodes = new Set<string>();
    return [...new Set([...expected, ...(search ? usualSockets(this.#host) : [])])].flatMap((path): Store[] => {
      const store = { path, expected: expected.includes(path), containers: [] };
      try {
        const socket = findSocket(this.#host, path);
        if (!socket) return store.expected ? [{ ...store, problem: 'the socket does not exist' }] : [];
        return inodes.size < inodes.add(socket.inode).size ? [{ ...store, socket }] : [];
      } catch (error) {
        return [{ ...store, problem: messageOf(error) }];
      }
    });
  }

  async #list(store: Store, socket: Socket, signal: AbortSignal): Promise<Store> {
    const patienceMs = store.expected || socket.uid === 0 ? PATIENCE_MS.expected : PATIENCE_MS.other;
    const silent = { ...store, problem: `no answer within ${patienceMs / 1000}s` };
    if (performance.now() < (this.#restsUntil.get(store.path) ?? 0)) return silent;
    const timeout = AbortSignal.timeout(patienceMs);
    try {
      const list: DockerCall = (podman) => podman.listContainers({ all: true });
      const reply = await this.ask(socket, list, AbortSignal.any([signal, timeout]));
      const containers = conform(containerList, reply).map(toContainer);
      conform(plainNames, containers);
      return { ...store, containers };
    } catch (error) {
      if (!timeout.aborted) return { ...store, problem: messageOf(error) };
      if (socket.uid !== 0) this.#restsUntil.set(store.path, performance.now() + REST_MS);
      return silent;
    }
  }
}
