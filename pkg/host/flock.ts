import { closeSync, constants, openSync } from 'node:fs';
import type { Release } from '../model/collector.ts';
import { Blind, explained } from '../model/verdict.ts';
import { CommandFailed } from './command.ts';
import type { Host } from './host.ts';

const HOST_LOCK = '/run/allocgc.lock';
const HOST_LOCK_WAIT_S = 120;

export class LockBusy extends Error {}

/** Node has no flock(2). A child takes the lock on a descriptor that we keep, so it ends when we close that, or die. */
export async function flock(host: Host, path: string, waitSeconds: number, signal?: AbortSignal): Promise<Release> {
  const fd = openSync(host.at(path), constants.O_RDONLY | constants.O_CREAT | constants.O_NOFOLLOW, 0o600);
  return lockDescriptor(host, { fd, path }, waitSeconds, signal);
}

/** For one of this process's own directories. It creates nothing, so it works on a full disk. */
export async function lockDirectory(host: Host, path: string, waitSeconds: number): Promise<Release> {
  return lockDescriptor(host, { fd: openSync(path, constants.O_RDONLY | constants.O_DIRECTORY), path }, waitSeconds);
}

async function lockDescriptor(
  host: Host,
  { fd, path }: { fd: number; path: string },
  waitSeconds: number,
  signal?: AbortSignal,
): Promise<Release> {
  try {
    await host.run('flock', ['--wait', String(waitSeconds), '3'], { fd, signal });
    return () => closeSync(fd);
  } catch (error) {
    closeSync(fd);
    if (!(error instanceof CommandFailed && error.status === 1)) throw error;
    throw new LockBusy(`another process has held ${path} for ${waitSeconds}s`, { cause: error });
  }
}

export async function lockHost(host: Host, path = HOST_LOCK): Promise<Release> {
  try {
    return await flock(host, path, HOST_LOCK_WAIT_S);
  } catch (error) {
    throw new Blind('Locked', `cannot take the host lock: ${explained(error)}`);
  }
}
