// A host whose only program is a stand-in for a firewall's tool. Nothing is run.
import { createHash } from 'node:crypto';
import { type Host, hostAt } from '../../pkg/host/host.ts';
import type { Removal } from '../../pkg/model/collector.ts';

export const sha512 = (text: string): string => createHash('sha512').update(text).digest('hex');

export const hostWith = (find: Host['find'], run: Host['run']): Host => ({
  ...hostAt('/nonexistent'),
  commandFor: (program, args) => [program, ...args],
  find,
  run,
});

export const removal: Removal = {
  signal: new AbortController().signal,
  isShared: () => false,
  postpone: (why) => {
    throw new Error(why);
  },
};
