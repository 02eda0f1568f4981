import { networkInterfaces, uptime } from 'node:os';
import { readText, subdirectories } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import type { Reader } from '../../model/collector.ts';
import type { ProcessIdentity } from '../../model/kinds/runtime.ts';
import type { KubeletFinder, KubeletSetup } from './kubelet-setup.ts';

/** A live kubelet goes first. It collects containers once a minute, and tries a volume again within 122 s. */
export const KUBELETS_TURN_MS = 3 * 60_000;
const MS_PER_TICK = 10;
const USUAL_REQUEST_TIMEOUT_MS = 2 * 60_000;
/** For the runtime to undo a start that the kubelet has given up. */
const UNDO_MS = 60_000;

/** A time by the host's own clock, which never jumps. */
export interface Moment {
  readonly bootId: string;
  readonly uptimeMs: number;
}

/** The local kubelet, as the host shows it at this moment. */
export interface Kubelet extends Omit<KubeletSetup, 'process'>, Moment {
  /** Its process, as `pid@start`. Absent while it is not running. */
  readonly process?: string;
  /** When that process started, by the clock that dates files. */
  readonly startedAt?: number;
  /** How long that process has run. */
  readonly runningMs?: number;
  /** The UIDs of the pods that have a directory. */
  readonly pods: ReadonlySet<string>;
  /** With the boot ID, what the Node object of this host would contain. */
  readonly addresses: readonly string[];
}

export const momentOf = ({ bootId, uptimeMs }: Moment): Moment => ({ bootId, uptimeMs });

/** Nothing that the kubelet or the runtime had begun outlasts a reboot. */
export const msSince = (then: Moment, now: Moment): number =>
  then.bootId === now.bootId ? now.uptimeMs - then.uptimeMs : Infinity;

export const ageOf = ({ started }: ProcessIdentity, now: Moment): number => now.uptimeMs - started * MS_PER_TICK;

/** The kubelet gives a sandbox twice as long as any other request. */
export const startDeadlineMs = ({ requestTimeoutMs = 0 }: Kubelet): number =>
  2 * Math.max(requestTimeoutMs, USUAL_REQUEST_TIMEOUT_MS) + UNDO_MS;

function readKubelet(host: Host, { process, ...setup }: KubeletSetup): Kubelet {
  const uptimeMs = Math.round(uptime() * 1000);
  return {
    ...setup,
    process: process && `${process.pid}@${process.started}`,
    startedAt: process && Date.now() - uptimeMs + process.started * MS_PER_TICK,
    runningMs: process && uptimeMs - process.started * MS_PER_TICK,
    pods: new Set(subdirectories(host.at(`${setup.root}/pods`))),
    bootId: readText('/proc/sys/kernel/random/boot_id').trim(),
    uptimeMs,
    addresses: Object.values(networkInterfaces()).flatMap((all) => all?.map(({ address }) => address) ?? []),
  };
}

export const kubeletReader = (host: Host, { setupIn }: KubeletFinder): Reader<Kubelet> => ({
  name: 'the kubelet',
  list: (context) => Promise.resolve(context).then((now) => [readKubelet(host, setupIn(now))]),
});
