import { readdirSync, readlinkSync, statSync } from 'node:fs';
import { readText, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';

const SOCKET = '/run/docker.sock';
const LISTENING = /^\w+: \w+ \w+ 00010000 0001 01 +(\d+) (?:\/var)?\/run\/docker\.sock$/gm;

const targetOf = (link: string): string | undefined => unlessAbsent(() => readlinkSync(link));

/**
 * systemd keeps listening on Docker's socket after `systemctl stop docker`, and starts Docker for whoever connects.
 * That would undo an operator's stop, perhaps while Docker's files are being moved.
 *
 * The function that this returns tells whether a connection would do so: PID 1 has the socket, and no dockerd has.
 * A dockerd that is shutting down has already closed it. While Docker runs, an answer costs two system calls.
 */
export function wouldStartDocker(host: Host): (socket: string) => boolean {
  const proc = host.at('/proc');
  /** What was found for one socket file: the socket, if PID 1 has it, and dockerd's descriptor for it. */
  let known: { stamp: string; socket?: string; served?: string } | undefined;

  const descriptorFor = (pid: string, socket: string): string | undefined =>
    unlessAbsent(() => readdirSync(`${proc}/${pid}/fd`))
      ?.map((fd) => `${proc}/${pid}/fd/${fd}`)
      .find((link) => targetOf(link) === socket);

  const heldByInit = (): string | undefined =>
    [...readText(`${proc}/1/net/unix`).matchAll(LISTENING)]
      .map(([, inode]) => `socket:[${inode ?? ''}]`)
      .find((socket) => descriptorFor('1', socket));

  const servedBy = (socket: string): string | undefined =>
    readdirSync(proc)
      .filter((pid) => /^\d+$/.test(pid) && /\/[^/]*dockerd[^/]*$/.test(targetOf(`${proc}/${pid}/exe`) ?? ''))
      .map((pid) => descriptorFor(pid, socket))
      .find(Boolean);

  return (path) => {
    if (path !== SOCKET) return false;
    try {
      const { ino, ctimeMs } = statSync(host.at(SOCKET));
      const stamp = `${ino} ${ctimeMs}`;
      // Without dockerd on the host, another program is behind this socket, and it may be meant to start on demand.
      if (known?.stamp !== stamp) known = { stamp, socket: host.find('dockerd') && heldByInit() };
      if (!known.socket || (known.served && targetOf(known.served) === known.socket)) return false;
      known.served = servedBy(known.socket);
      return known.served === undefined;
    } catch {
      // There is no socket, or this is not root. The connection's own error says more.
      return false;
    }
  };
}
