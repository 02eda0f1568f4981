// How much of a store's listing is believed. Any user can serve a socket, and claim any ID, name, state or bind on it.
import type { Binds } from '../../host/binds.ts';
import type { Container, ProcessFacts } from '../../model/kinds/runtime.ts';
import type { Conmon } from './conmon.ts';
import type { Socket } from './socket.ts';

export interface PodmanContainer extends Container {
  readonly via: 'podman';
  readonly socket: Socket;
  /** Podman's ID. In a user's store the resource's `id` begins with the user, so that it equals no other container's. */
  readonly podmanId: string;
  readonly claim: Claim;
}

/** What a source makes of a container's name and binds. */
export interface Claim {
  readonly owner: string;
  readonly task: string;
  /** The directory that a running container of this owner has mounted, if it belongs to this host's scheduler. */
  readonly directory: string;
  /** The container says that it binds that directory, and not another scheduler's. */
  readonly isHere: boolean;
}

export interface Evidence {
  /** Those that name this container, whoever runs them. */
  readonly conmons: readonly Conmon[];
  /** The processes in a cgroup that is named after it. */
  readonly members: readonly ProcessFacts[];
  readonly binds: Binds;
}

/** Its first process exists, and waits to be started. */
const UNSTARTED = ['created', 'initialized'];

/** Under systemd, conmon's own cgroup is named after the container too. A user can give any name to one of theirs. */
const NOT_INSIDE = /\/libpod-conmon-|\/user@\d+\.service\//;

/** Undefined for a container that is left out. */
export function believed(
  listed: Container,
  claim: Claim,
  socket: Socket,
  { conmons, members, binds }: Evidence,
): PodmanContainer | undefined {
  const base = { via: 'podman', socket, podmanId: listed.id, claim } as const;
  const children = conmons.filter(({ uid }) => uid === socket.uid).flatMap(({ processes }) => processes);
  if (socket.uid === 0) {
    const inside = members.filter(({ cgroups }) => !cgroups.some((path) => NOT_INSIDE.test(path)));
    const processes = [...new Set([...children, ...inside])];
    const hasSurvivor = !UNSTARTED.includes(listed.state) && inside.length > 0;
    return { ...listed, ...base, task: claim.task, processes, live: listed.live === true || hasSurvivor };
  }

  // Only the kernel can show that it runs. A process with the directory mounted would keep the owner alive in any case.
  const users = children.length > 0 ? binds.usersOf(claim.directory) : [];
  const live = children.some((one) => users.includes(one));
  if (!live && (!claim.isHere || children.length > 0)) return undefined;
  const { kind, step, name, state } = listed;
  return {
    ...base,
    ...{ kind, step, name, state, live, labels: {} },
    id: `${socket.uid}/${listed.id}`,
    detail: `${name} (${state}, user ${socket.uid})`,
    // A bind is proof of ownership (safety rule 2), so only the one that the kernel shows is passed on.
    binds: live ? [claim.directory] : [],
    task: live ? claim.task : undefined,
    processes: children,
  };
}
