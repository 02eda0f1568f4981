import type { Container, Process } from '../../pkg/model/kinds/runtime.ts';
import type { NomadReaders } from '../../pkg/source/nomad/attribute.ts';
import { consulOf } from './consul.ts';
import { exec2Processes } from './exec2.ts';
import { ALLOC_DIR, collectorOf, CONFIGURED_ALLOC_DIR, type Listed, MOUNTS_DIR, processFacts } from './listed.ts';
import { networkReadersOf } from './network-readers.ts';
import { podmanProcesses, podmanReadersOf } from './podman.ts';
import type { Program } from './program.ts';
import { NODE_ID } from './servers.ts';
import { storageReadersOf } from './storage-readers.ts';
import type { Helper, Task, Workload } from './workload.ts';
import type { World } from './world.ts';

function signaller({ oracle, time }: World, program: Program, workload: Workload, task: Task) {
  const { container } = task;
  return (signal: string | undefined) => {
    if (task.container !== container || !container?.running) return;
    oracle.signalling(program, workload, task, signal);
    task.signalledAt ??= time.now;
    const obeys = signal === 'SIGKILL' || !(workload.job.stubborn && task.name === 'leader');
    if (obeys) time.after(100, () => (container.running = false));
  };
}

/** With Nomad's names. Other schedulers put theirs on a copy. */
export function taskContainer(world: World, program: Program, workload: Workload, task: Task): Listed<Container> {
  const container = task.container!;
  const name = `${task.name}-${workload.id}`;
  return {
    kind: 'container',
    id: container.id,
    detail: name,
    step: 'container',
    name,
    labels: { 'com.hashicorp.nomad.alloc_id': workload.id },
    live: container.running,
    state: container.running ? 'running' : 'exited',
    binds: [`${workload.foreign ? '/srv/other/alloc' : CONFIGURED_ALLOC_DIR}/${workload.id}/alloc`],
    erase() {
      if (task.container !== container) return;
      if (container.running) throw new Error('cannot remove a running container');
      world.oracle.removing(program, workload, 'container');
      task.container = undefined;
    },
    send: signaller(world, program, workload, task),
  };
}

export function sandboxContainer({ oracle }: World, program: Program, workload: Workload): Listed<Container> {
  const name = `nomad_init_${workload.id}`;
  return {
    kind: 'container',
    id: workload.attachment!,
    detail: name,
    step: 'container',
    name,
    labels: {},
    live: true,
    state: 'running',
    binds: [],
    erase() {
      if (workload.sandbox) oracle.removing(program, workload, 'sandbox');
      workload.sandbox = undefined;
    },
  };
}

/** The in-memory node as Nomad leaves it, behind the same interfaces as the real one. Every change is put to the oracle first. */
export function readersOf(world: World, program: Program): NomadReaders {
  const { node, oracle } = world;

  const fifoOf = ({ id, hasDirectory }: Workload, task: Task) =>
    `${ALLOC_DIR}/${id}/alloc/logs/.${task.name}.stdout.fifo${hasDirectory ? '' : ' (deleted)'}`;

  const processOf = (pid: number, started: number, executable: string) =>
    ({
      ...processFacts(pid, started, executable),
      kind: 'process',
      id: `${pid}@${started}`,
      detail: executable,
      step: 'helper',
      self: false,
    }) as const;

  const helper = (workload: Workload, task: Task, slot: 'logmon' | 'logger', one: Helper): Listed<Process> => {
    const loggerArgs = workload.job.exec ? ['executor', '{}'] : ['docker_logger'];
    return {
      ...processOf(one.pid, one.started, '/usr/bin/nomad'),
      inspected: {
        args: slot === 'logmon' ? ['logmon'] : loggerArgs,
        descriptors: [fifoOf(workload, task)],
        serving: one.connected,
      },
      erase() {
        if (task[slot] !== one) return;
        if (this.kind === 'idle-helper') oracle.endingIdleHelper(program, workload, task);
        else oracle.removing(program, workload, 'helper');
        task[slot] = undefined;
      },
    };
  };

  const taskProcess = (workload: Workload, task: Task, container: NonNullable<Task['container']>): Listed<Process> => ({
    ...processOf(container.pid!, container.started!, '/bin/app'),
    parent: task.logger?.pid ?? 1,
    cgroups: task.name === 'leader' ? [`/nomad/${workload.cgroup}`] : [],
    outputs: workload.job.logs ? [fifoOf(workload, task)] : [],
    erase: () => oracle.fail('a running task was ended as if it were a helper'),
    send: signaller(world, program, workload, task),
  });

  const ofTask: typeof exec2Processes = (workload, task, own) =>
    workload.job.exec2 ? exec2Processes(workload, task, own) : [own];

  const processes = () =>
    node.workloads.flatMap((workload) =>
      workload.tasks.flatMap((task) => [
        ...(task.logmon ? [helper(workload, task, 'logmon', task.logmon)] : []),
        ...(task.logger ? [helper(workload, task, 'logger', task.logger)] : []),
        ...(workload.job.exec && task.container?.running
          ? ofTask(workload, task, taskProcess(workload, task, task.container))
          : []),
      ]),
    );

  const unlisted = (one: Workload) =>
    one.job.runtime && one.running ? [processFacts(3, 0, '/bin/app')] : podmanProcesses(one);
  const binds = () => {
    const bound = node.workloads.filter(
      ({ job, running }) => (job.runtime === 'container' || job.podman === 'plain') && running,
    );
    const usersOf = (path: string) => bound.filter(({ id }) => path.includes(id)).flatMap(unlisted);
    return [{ usersOf }];
  };
  const network = networkReadersOf(world, program, ({ id }) => id);
  const namespaces: typeof network.namespaces.list = async (observation) =>
    (await network.namespaces.list(observation)).map((namespace) => {
      const tasks = node.workloads.filter(({ id }) => namespace.id.includes(id)).flatMap(unlisted);
      return { ...namespace, processes: [...namespace.processes, ...tasks] };
    });

  return {
    client: {
      name: 'client',
      list: () =>
        program.read('client', () => [
          {
            nodeId: NODE_ID,
            stateDir: '/opt/nomad/data/client',
            allocDirs: [ALLOC_DIR],
            configuredAllocDir: CONFIGURED_ALLOC_DIR,
            mountsDirs: [MOUNTS_DIR],
            agent: world.client.pid?.toString(),
            hasSecondClient: false,
            plugins: new Set(node.workloads.filter(({ job, hasRun }) => job.plugin && hasRun).map(({ id }) => id)),
          },
        ]),
    },
    containers: collectorOf(program, 'container', () =>
      node.workloads.flatMap((workload) => [
        ...workload.tasks.flatMap((task) =>
          task.container && !workload.job.exec && !workload.job.runtime && !workload.job.podman
            ? [taskContainer(world, program, workload, task)]
            : [],
        ),
        ...(workload.sandbox ? [sandboxContainer(world, program, workload)] : []),
      ]),
    ),
    ...podmanReadersOf(world, program, (workload, task) => taskContainer(world, program, workload, task)),
    processes: collectorOf(program, 'process', processes),
    ...storageReadersOf(world, program),
    services: consulOf(world, program),
    binds: { name: 'binds', list: () => program.read('binds', binds) },
    ...network,
    namespaces: { ...network.namespaces, list: namespaces },
  };
}
