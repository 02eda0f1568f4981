import { closeSync, constants, fstatSync, openSync } from 'node:fs';
import { Agent } from 'node:http';
import { subdirectories, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { connect, type DockerCall } from '../docker/client.ts';
import { exchange, type Exchange, type Terms } from '../exchange.ts';

export const ROOT_SOCKET = '/run/podman/podman.sock';
const USERS = '/run/user';
const IN_USER_DIRECTORY = /^(?:\/var)?\/run\/user\/(\d+)\//;
/** Linux's flag for a descriptor that only names a file. Node has no constant for it. */
const O_PATH = 0o10000000;

/** The API socket of one container store. Each user has a store of their own. */
export interface Socket {
  readonly path: string;
  /** Its owner. Only root's answers are believed as they are. */
  readonly uid: number;
  /** The same for every path that leads to it. */
  readonly inode: string;
}

/** Where Podman's own systemd units put the sockets. */
export const usualSockets = (host: Host): string[] => [
  ROOT_SOCKET,
  ...subdirectories(host.at(USERS))
    .filter((name) => /^\d+$/.test(name))
    .map((uid) => `${USERS}/${uid}/podman/podman.sock`),
];

const through = (fd: number): string => `/proc/self/fd/${fd}`;

/** Follows no link, so what it opens cannot be exchanged for something else on the way. */
function openExactly(host: Host, path: string): number {
  let fd = openSync(host.at('/'), O_PATH);
  for (const name of path.split('/').filter(Boolean)) {
    const parent = fd;
    try {
      fd = openSync(`${through(parent)}/${name}`, O_PATH | constants.O_NOFOLLOW);
    } finally {
      closeSync(parent);
    }
  }
  return fd;
}

/** Safety rule 8: a user must not lead allocgc to another's socket, such as Docker's, with a link in their own directory. */
function open(host: Host, path: string): (Socket & { fd: number }) | undefined {
  if (!path.startsWith('/')) throw new Error('allocgc can use only a Unix socket');
  const user = IN_USER_DIRECTORY.exec(path)?.[1];
  const fd = unlessAbsent(() => openExactly(host, user ? path.replace(/^\/var/, '') : host.resolve(path)));
  if (fd === undefined) return undefined;
  const stat = fstatSync(fd);
  if (stat.isSocket() && stat.uid === Number(user ?? stat.uid))
    return { path, uid: stat.uid, inode: `${stat.dev}:${stat.ino}`, fd };
  closeSync(fd);
  throw new Error(user ? `it is not a socket that belongs to user ${user}` : 'it is not a socket');
}

/** Undefined when there is nothing at this path. */
export function findSocket(host: Host, path: string): Socket | undefined {
  const found = open(host, path);
  if (found) closeSync(found.fd);
  return found && { path, uid: found.uid, inode: found.inode };
}

/** Makes one call, on a connection of its own. An idle one would keep a socket-activated service running. */
export async function callAt<T>(
  host: Host,
  { path, uid }: Socket,
  call: DockerCall<T>,
  terms: Terms,
): Promise<Exchange<T>> {
  const now = open(host, path);
  if (!now) throw new Error('its socket has gone');
  const socketPath = through(now.fd);
  try {
    if (now.uid !== uid) throw new Error('its socket has passed to another user');
    return await exchange(new Agent(), terms, async (agent) => call(await connect({ socketPath, agent })));
  } catch (error) {
    // The descriptor's number means nothing to an operator, and differs each time.
    if (error instanceof Error && error.message.includes(socketPath))
      error.message = error.message.replace(` ${socketPath}`, '');
    throw error;
  } finally {
    closeSync(now.fd);
  }
}
