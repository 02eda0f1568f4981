import { closeSync, constants, openSync } from 'node:fs';
import type { Release } from '../model/collector.ts';
import { Blind, explained } from '../model/verdict.ts';
import { CommandFailed } from './command.ts';
import type { Host } from './host.ts';

const HOST_LOCK = '/run/allocgc.lock';
/** Longer than the slowest step, which is a call to a CSI plugin. */
const HOST_LOCK_WAIT_S = 180;

export class LockBusy extends Error {}

const { O_RDONLY, O_CREAT, O_NOFOLLOW, O_DIRECTORY } = constants;

export const flock = async (host: Host, path: string, waitSeconds: number, signal?: AbortSignal): Promise<Release> =>
  lock(host, openSync(host.at(path), O_RDONLY | O_CREAT | O_NOFOLLOW, 0o600), path, waitSeconds, signal);

/** For one of this process's own directories. It creates nothing, so it works on a full disk. */
export const lockDirectory = async (host: Host, path: string, waitSeconds: number): Promise<Release> =>
  lock(host, openSync(path, O_RDONLY | O_DIRECTORY), path, waitSeconds);

/** Node has no flock(2). A child takes the lock on a descriptor that we keep, so it ends when we close that, or die. */
async function lock(host: Host, fd: number, path: string, waitSeconds: number, signal?: AbortSignal): Promise<Release> {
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
  return flock(host, path, HOST_LOCK_WAIT_S).catch((error: unknown) => {
    throw new Blind('Locked', `cannot take the host lock: ${explained(error)}`);
  });
}
