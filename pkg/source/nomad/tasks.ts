import type { Interest } from '../../collector/process/process.ts';
import { collate, copyWith, groupBy } from '../../model/group.ts';
import type { Process } from '../../model/kinds/runtime.ts';
import { UUID } from '../../model/owner.ts';
import { type Helper, isNomad, logPlace, type Place } from './helpers.ts';

/** Where Nomad makes the cgroups of tasks: v1, then v2, each before and from 1.7. */
export const CGROUP_PARENTS = [
  '/nomad',
  '/nomad/reserved',
  '/nomad/reserve',
  '/nomad.slice',
  '/nomad.slice/share.slice',
  '/nomad.slice/reserve.slice',
];

const RANDOM_CGROUP = new RegExp(`/nomad/(${UUID})(?:/|$)`);
const NAMED_CGROUP = new RegExp(
  `/nomad(?:/reserved?|\\.slice(?:/share\\.slice|/reserve\\.slice)?)?/(${UUID})[.-]([^/]+?)(?:\\.scope)?(?:/|$)`,
);
const CHROOT = new RegExp(`/(${UUID})/([^/]+?)(?://deleted)?$`);

export type TaskRef = Pick<Place, 'id' | 'task'>;

/** Before Nomad 1.7, a v1 cgroup has a random name. It looks like an allocation's ID, and is none. */
export const randomCgroup = (path: string): string | undefined => RANDOM_CGROUP.exec(path)?.[1];

export function namedCgroup(path: string): TaskRef | undefined {
  const [, id, task] = NAMED_CGROUP.exec(path) ?? [];
  return id && task ? { id, task } : undefined;
}

export const isExec2Shim = ({ inspected }: Process): boolean => inspected?.args[0] === 'exec2-shim';

const firstOf = <T>(texts: readonly string[], read: (text: string) => T | undefined): T | undefined =>
  texts.map(read).find(Boolean);

/** What the process collector reads beyond the usual. A root is needed only by a task that nothing else places. */
export const NOMAD_INTEREST: Interest = {
  inspects: isNomad,
  needsRoot: (process, parent) =>
    firstOf(process.cgroups, randomCgroup) !== undefined &&
    !firstOf(process.outputs, logPlace) &&
    !(parent && (isNomad(parent) || firstOf(parent.cgroups, randomCgroup))),
};

export interface Tasks {
  /** The processes of tasks that are not containers, by allocation. */
  readonly processes: ReadonlyMap<string, Process[]>;
  /** The allocation that each random cgroup belongs to. */
  readonly cgroups: ReadonlyMap<string, TaskRef>;
  /** The random cgroups that have a process in them, whoever's it is. */
  readonly occupied: ReadonlySet<string>;
}

/**
 * Safety rule 8. A process is a task's by its cgroup's name, by writing to the task's log FIFOs, by having the task's
 * directory as its root, by descent from the executor or from such a process, or by sharing a task cgroup with one.
 * A working directory, an argument or an open file does not attribute it.
 * @param remembered random cgroups from the ledger, for a daemonised child that outlives all the others
 */
export function attributeTasks(
  all: readonly Process[],
  helpers: readonly Helper[],
  allocDirs: readonly string[],
  remembered: ReadonlyMap<string, TaskRef>,
): Tasks {
  const byPid = new Map(all.map((process) => [process.pid, process]));
  const helperPids = new Set(helpers.map(({ process }) => process.pid));
  const placed = new Map<number, TaskRef>();
  for (const helper of helpers)
    if (helper.role === 'executor' && allocDirs.includes(helper.allocDir)) placed.set(helper.process.pid, helper);
  for (const process of all) {
    const place = helperPids.has(process.pid) ? undefined : ownPlace(process, allocDirs);
    if (place) placed.set(process.pid, place);
  }

  const cgroups = new Map(remembered);
  const members = groupBy(
    all,
    ({ cgroups: paths }) => new Set(paths.map(randomCgroup).filter((name) => name !== undefined)),
  );
  const children = groupBy(all, (process) => [process.parent]);
  const adopt = (processes: readonly Process[] | undefined, place: TaskRef): void => {
    for (const { pid } of processes ?? []) if (!placed.has(pid) && !helperPids.has(pid)) placed.set(pid, place);
  };
  for (const [name, place] of remembered) adopt(members.get(name), place);
  // A Map's iteration reaches the entries that are added during it.
  for (const [pid, place] of placed) {
    const process = byPid.get(pid);
    // A client that runs as somebody's task has allocations of its own beneath it.
    if (!process?.inspected?.args.includes('agent')) adopt(children.get(pid), place);
    const name = firstOf(process?.cgroups ?? [], randomCgroup);
    if (name === undefined || cgroups.has(name)) continue;
    cgroups.set(name, place);
    adopt(members.get(name), place);
  }

  const isTask = (pid: number): boolean => placed.has(pid) && !helperPids.has(pid);
  // exec2 runs a task under `unshare` and a shim. Neither passes a signal on, and the task is killed when they end.
  const shims = all.filter(isExec2Shim);
  const isFollower = ({ pid, parent }: Process): boolean =>
    shims.some((shim) => shim.pid === pid || shim.parent === pid) ||
    (isTask(parent) && !shims.some((shim) => shim.pid === parent));
  const tasks = all.flatMap((process): [string, Process][] => {
    const place = isTask(process.pid) ? placed.get(process.pid) : undefined;
    if (!place) return [];
    const { id, task } = place;
    const detail = `${process.detail} of task ${task}`;
    return [[id, copyWith(process, { detail, live: true, task, follower: isFollower(process) })]];
  });
  return { processes: collate(tasks), cgroups, occupied: new Set(members.keys()) };
}

function ownPlace({ cgroups, outputs, root }: Process, allocDirs: readonly string[]): TaskRef | undefined {
  const log = firstOf(
    outputs.filter((path) => path.includes('.fifo')),
    logPlace,
  );
  if (log) return allocDirs.includes(log.allocDir) ? log : undefined;
  const [, id, task] = CHROOT.exec(root ?? '') ?? [];
  // The mount table gives the root within its own file system, which may be mounted anywhere above the alloc_dir.
  const above = root?.slice(0, root.lastIndexOf(`/${id ?? ''}/`)) ?? '';
  if (id && task && allocDirs.some((allocDir) => allocDir.endsWith(above))) return { id, task };
  return firstOf(cgroups, namedCgroup);
}
