import type { Owner } from '../../model/owner.ts';
import type { JudgedOwner } from '../../model/source.ts';
import type { AllocationOnHost } from './attribute.ts';
import type { Helper } from './helpers.ts';
import type { LivenessEvidence } from './liveness.ts';
import { groupOf, isWanted } from './record.ts';
import type { Allocation } from './schema.ts';

/**
 * The logmons of a wanted allocation's finished prestart and poststart tasks. Nothing replaces a logmon while its task
 * runs, so the server and the host must both show the task ended, and no task of the allocation starting or restarting.
 */
export function idleHelpers(record: Allocation, onHost: AllocationOnHost, liveness: LivenessEvidence): Helper[] {
  const { helpers, resources } = onHost;
  const tasks = groupOf(record)?.Tasks ?? [];
  const stateOf = (name: string): string | undefined => record.TaskStates?.[name]?.State;
  const isSteady = tasks.every(({ Name, Lifecycle }) => Lifecycle?.Hook === 'poststop' || stateOf(Name) !== 'pending');
  if (!isWanted(record) || record.ClientStatus !== 'running' || !isSteady) return [];

  const isFinished = (task: string): boolean => {
    const { Driver = '', Lifecycle } = tasks.find(({ Name }) => Name === task) ?? {};
    const endsEarly = ['prestart', 'poststart'].includes(Lifecycle?.Hook ?? '') && !Lifecycle?.Sidecar;
    // Safety rule 4: the server may be behind, and a task of a driver that cannot be listed may be running again.
    return endsEarly && stateOf(task) === 'dead' && liveness.wouldShow(onHost, Driver);
  };
  const isActive = (task: string): boolean =>
    resources.some(
      (resource) =>
        'task' in resource &&
        resource.task === task &&
        (resource.live === true || ('state' in resource && resource.state === 'created')),
    ) || helpers.some((helper) => helper.task === task && helper.role !== 'logmon');
  return helpers.filter(({ role, task }) => role === 'logmon' && isFinished(task) && !isActive(task));
}

/** Each is an owner of its own, so that its allocation stays wanted. */
export function judgeIdleHelper({ id, task, process }: Helper, allocation: Owner): JudgedOwner {
  return {
    owner: { ...allocation, id: `${id}/${task}` },
    resources: [{ ...process, kind: 'idle-helper', detail: `nomad logmon of task ${task}` }],
    occupants: [],
    verdict: {
      is: 'unwanted',
      reason: 'IdleHelper',
      message: `task ${task} has finished, but its log helper still runs and uses some memory`,
      noun: 'idle helper',
      evidence: [`the server shows task ${task} dead, and no task restarting`, 'the host shows no process of the task'],
      final: false,
      spare: [],
      holds: [],
      basis: 'idle',
    },
  };
}
