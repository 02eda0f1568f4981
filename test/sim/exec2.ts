// What Nomad and its exec2 driver show on the in-memory node.
import type { Process } from '../../pkg/model/kinds/runtime.ts';
import type { Mount } from '../../pkg/model/kinds/storage.ts';
import { type Listed, MOUNTS_DIR } from './listed.ts';
import type { Program } from './program.ts';
import type { Task, Workload } from './workload.ts';
import type { World } from './world.ts';

export const scopeOf = ({ id }: Workload, task: Task) => `/nomad.slice/share.slice/${id}.${task.name}.scope`;

/** `unshare`, the shim and the task. Only their cgroup names the task, and only the task obeys a stop signal. */
export function exec2Processes(workload: Workload, task: Task, own: Listed<Process>): Listed<Process>[] {
  const inScope = { ...own, cgroups: [scopeOf(workload, task)], outputs: [] };
  const wrapper = (pid: number, parent: number, executable: string): Listed<Process> => ({
    ...inScope,
    id: `${pid}@${own.started}`,
    pid,
    parent,
    executable,
    send: (signal) => (signal === 'SIGKILL' ? own.send?.(signal) : undefined),
  });
  const unshare = wrapper(own.pid + 100_000, 1, '/usr/bin/unshare');
  const shim = wrapper(own.pid + 200_000, unshare.pid, '/opt/nomad/plugins/nomad-driver-exec2');
  const inspected = { args: ['exec2-shim'], descriptors: [], serving: false };
  return [unshare, { ...shim, inspected }, { ...inScope, parent: shim.pid }];
}

/** Another client's data directory lies beside this one's, so its tasks' mounts are in the same `alloc_mounts`. */
export const strangersMounts = ({ node, oracle }: World, program: Program): Listed<Mount>[] =>
  node.workloads
    .filter(({ foreign, job, running }) => foreign && job.exec2 && running)
    .map((workload) => ({
      kind: 'mount',
      id: `${MOUNTS_DIR}/${workload.id}-leader`,
      detail: 'ext4',
      step: 'mount',
      type: 'ext4',
      erase: () => oracle.removing(program, workload, 'mount'),
    }));
