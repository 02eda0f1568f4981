// What a history must get right about the task drivers that allocgc cannot list.
import { type Event, isApproval } from './event.ts';
import type { World } from './world.ts';

type Job = Event['job'];

/** A job can run only on a node whose record lists its driver. */
export function installDrivers({ servers, scheduler }: World, jobs: readonly Job[]): void {
  servers.hasPluginDriver = jobs.some((job) => scheduler.adapt(job).runtime);
  servers.hasPodman = jobs.some((job) => scheduler.adapt(job).podman);
}

/**
 * To approve an owner that is Held as RuntimeUnseen is to say that it has ended. This operator approves at random, so
 * in a history with approvals, each job gets tasks that show on the host.
 */
export function visibleIfApproved(events: readonly Event[]): (job: Job) => Job {
  if (!events.some(isApproval)) return (job) => job;
  return (job) => ({ ...job, runtime: job.runtime && 'container', podman: job.podman && 'plain' });
}
