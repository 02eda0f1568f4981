import { hostAddress } from '../../host/address.ts';
import type { Port } from '../../model/kinds/common.ts';
import type { Traits } from '../../model/owner.ts';
import type { ServerVerdict } from '../verdicts.ts';
import type { Allocation, Group, NodeRecord, TaskState } from './schema.ts';

/** Their tasks are plain processes under Nomad's executor. */
export const EXECUTOR_DRIVERS: readonly string[] = ['exec', 'raw_exec', 'java', 'qemu'];

export const isGivenUp = ({ DesiredStatus, ClientStatus }: Allocation): boolean =>
  DesiredStatus === 'stop' || DesiredStatus === 'evict' || ClientStatus === 'failed';

/** `failed` outranks `running`, so the status alone does not show that every task is over. A new allocation has no states. */
export function hasEnded({ ClientStatus, TaskStates }: Allocation): boolean {
  const states = Object.values(TaskStates ?? {});
  const allDead = states.length > 0 && states.every(({ State }) => State === 'dead');
  return allDead && (ClientStatus === 'complete' || ClientStatus === 'failed');
}

/** It never started, or its driver reported its exit. A client that has lost a task marks it dead without either. */
export function hasExited({ StartedAt, Events }: TaskState): boolean {
  const last = Events?.findLast(({ Type }) => Type === 'Started' || Type === 'Terminated');
  return last ? last.Type === 'Terminated' : !(Date.parse(StartedAt ?? '') > 0);
}

/** The drivers of the tasks whose exit is not recorded. Until the allocation has ended, any task may start again. */
export function driversOf(record: Allocation): string[] | undefined {
  const tasks = groupOf(record)?.Tasks.filter(({ Name }) => {
    const state = record.TaskStates?.[Name];
    return !(state && hasEnded(record) && hasExited(state));
  });
  return tasks && [...new Set(tasks.map(({ Driver }) => Driver))];
}

/** From Nomad 1.6, a failed restore kills the tasks, so only its setup failure tells it from an ordinary stop. */
export function hasEndedInOrder(record: Allocation): boolean {
  const failedRestore = ({ Events }: TaskState): boolean =>
    ['Started', 'Setup Failure'].every((type) => Events?.some(({ Type }) => Type === type));
  const states = Object.values(record.TaskStates ?? {});
  return hasEnded(record) && states.every(hasExited) && !states.some(failedRestore);
}

export const isWanted = (record: Allocation): boolean => !isGivenUp(record) && !hasEnded(record);

export const groupOf = ({ Job, TaskGroup }: Allocation): Group | undefined =>
  Job?.TaskGroups.find(({ Name }) => Name === TaskGroup);

export const traitsOf = (record: Allocation): Traits => ({
  job: record.JobID,
  labels: { ...record.Job?.Meta, ...groupOf(record)?.Meta },
});

/** The CSI volumes that it asks for. With `per_alloc`, the name ends in the allocation's index. */
export const volumesOf = (record: Allocation): string[] =>
  Object.values(groupOf(record)?.Volumes ?? {})
    .filter(({ Type }) => Type === 'csi')
    .map(({ Source, PerAlloc }) => (PerAlloc ? Source + (/\[\d+\]$/.exec(record.Name)?.[0] ?? '') : Source));

/** The node plugins that it runs, each with the directory at which it sees its mounts. */
export const pluginsOf = (record: Allocation): { id: string; baseDir: string }[] =>
  (groupOf(record)?.Tasks ?? []).flatMap(({ CSIPluginConfig: plugin }) =>
    plugin && plugin.Type !== 'controller'
      ? [{ id: plugin.ID, baseDir: (plugin.StagePublishBaseDir || '/local/csi').replace(/\/+$/, '') }]
      : [],
  );

export const networkMode = ({ AllocatedResources }: Allocation): string =>
  AllocatedResources?.Shared.Networks[0]?.Mode || 'host';

/** Nomad gives out a port for TCP and UDP at once. Old jobs ask for theirs in each task. */
export function portsOf({ AllocatedResources }: Allocation): Port[] {
  const shared = (AllocatedResources?.Shared.Ports ?? []).map(({ Value, HostIP }) => ({ Value, IP: HostIP }));
  const inTasks = Object.values(AllocatedResources?.Tasks ?? {})
    .flatMap(({ Networks }) => Networks)
    .flatMap(({ IP, ReservedPorts, DynamicPorts }) =>
      [...ReservedPorts, ...DynamicPorts].map(({ Value }) => ({ Value, IP })),
    );
  return [...shared, ...inTasks].map(({ Value, IP }) => ({ port: Value, address: hostAddress(IP ?? undefined) }));
}

/** The runs of a periodic or parameterised job are named after it, as `backup/periodic-1700000000`. */
export const jobNames = (job: string): string[] => job.split('/').map((_, i, parts) => parts.slice(0, i + 1).join('/'));

/**
 * What the server's answer makes of an allocation. The first row that matches wins.
 * @param node undefined when the server knows no such node
 * @param nodeWasDeleted its last record was given up on a deleted node
 */
export function verdictOfRecord(record?: Allocation, node?: NodeRecord, nodeWasDeleted?: boolean): ServerVerdict {
  if (!node && (record ? isGivenUp(record) : nodeWasDeleted))
    return { reason: 'NodeDeleted', message: 'its node was deleted from the cluster' };
  if (!record) return { reason: 'Forgotten', message: 'the server has no record of this allocation' };
  const { ClientStatus } = record;
  if (isWanted(record)) return { reason: 'Wanted', message: `the server wants it, and it is ${ClientStatus}` };
  if (hasEnded(record))
    return { reason: 'Terminated', message: `the server reports it as ${ClientStatus}, and all its tasks as ended` };
  if (ClientStatus === 'lost' || node?.Status === 'down')
    return { reason: 'Lost', message: 'the server lost contact with its node, and no longer wants it' };
  return { reason: 'Stopping', message: 'it was told to stop, and one of its tasks has not ended yet' };
}
