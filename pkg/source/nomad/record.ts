import { hostAddress } from '../../host/address.ts';
import type { Port } from '../../model/resource.ts';
import type { Allocation, Task } from './schema.ts';

export const isGivenUp = ({ DesiredStatus, ClientStatus }: Allocation): boolean =>
  DesiredStatus === 'stop' || DesiredStatus === 'evict' || ClientStatus === 'failed';

/** `failed` outranks `running`, so the status alone does not say that every task is over. A new allocation has no states. */
export function hasEnded({ ClientStatus, TaskStates }: Allocation): boolean {
  const states = Object.values(TaskStates ?? {});
  const allDead = states.length > 0 && states.every(({ State }) => State === 'dead');
  return allDead && (ClientStatus === 'complete' || ClientStatus === 'failed');
}

export const isWanted = (record: Allocation): boolean => !isGivenUp(record) && !hasEnded(record);

export const groupOf = ({ Job, TaskGroup }: Allocation): { ShutdownDelay?: number | null; Tasks: Task[] } | undefined =>
  Job?.TaskGroups.find(({ Name }) => Name === TaskGroup);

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
