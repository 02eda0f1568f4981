// The kinds that can run a workload's code.
import type { Hook } from '../hook.ts';
import type { OfKind, Port, Shared } from './common.ts';

interface Running extends Shared {
  /** It runs a workload's code now, so it must be stopped before anything else of its owner is removed. */
  readonly live?: boolean;
  /** Its key in the owner's stop plan. */
  readonly task?: string;
  /** Host ports whose traffic it takes. */
  readonly ports?: readonly Port[];
}

interface AnyContainer extends OfKind<'container', 'container' | 'sandbox'>, Running {
  /** Keys of listed resources that end with it, such as its network namespace. Their uses are its own. */
  readonly covers?: readonly string[];
}

export interface Container extends AnyContainer {
  readonly name: string;
  /** Docker's name for the state, such as `created`. */
  readonly state: string;
  readonly labels: Readonly<Record<string, string>>;
  /** The host paths that are mounted into it. */
  readonly binds: readonly string[];
  /** The names of the Docker networks that it is connected to. Absent when the engine does not report them. */
  readonly networks?: readonly string[];
  readonly via?: 'podman';
  /** Its processes, where their cgroups may not name it: a rootless container can have no cgroup of its own. */
  readonly processes?: readonly ProcessFacts[];
}

export const SANDBOX_ID = /^[0-9a-f]{64}$/;

/** A sandbox, or a container in one. */
export interface PodContainer extends AnyContainer {
  readonly via: 'cri';
  readonly pod: { readonly name: string; readonly uid: string; readonly namespace: string };
  /** The last two are a sandbox's. */
  readonly state: 'created' | 'running' | 'exited' | 'unknown' | 'ready' | 'stopped';
  readonly annotations: Readonly<Record<string, string>>;
  /** It runs, and can mount into the host, as a CSI plugin must. */
  readonly mounter?: boolean;
  /** The runtime reports it as ended, but a process is still in its cgroup. */
  readonly survived?: boolean;
  /** The ID of the sandbox that it is in. */
  readonly sandbox?: string;
  /** Set by the source: what comes before its stop signal. */
  readonly hook?: Hook;
}

/** Safety rule 8: a process is all three of these. */
export interface ProcessIdentity {
  readonly pid: number;
  /** Clock ticks since boot. */
  readonly started: number;
  readonly executable: string;
}

export interface ProcessFacts extends ProcessIdentity {
  readonly parent: number;
  /** Its folder in /proc. */
  readonly procDir: string;
  /** As `net:[4026532311]`. */
  readonly netns: string;
  /** Its cgroups, each path once. */
  readonly cgroups: readonly string[];
  /** What its standard output and error lead to. */
  readonly outputs: readonly string[];
  /** The full ID of the container whose cgroup it is in. */
  readonly container?: string;
}

export interface Process extends OfKind<'process' | 'idle-helper', 'helper'>, Running, ProcessFacts {
  /** Its parent in the same task gets the stop signal, and may pass it on. SIGKILL goes to both. */
  readonly follower?: boolean;
  /** It is this allocgc process. */
  readonly self: boolean;
  /** Read only for the programs that a source asks about. */
  readonly inspected?: {
    readonly args: readonly string[];
    readonly descriptors: readonly string[];
    /** Some client is connected to a Unix socket that it serves. */
    readonly serving: boolean;
  };
  readonly root?: string;
}
