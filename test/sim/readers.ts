import type { CniCache } from '../../pkg/collector/cni-cache/cni-cache.ts';
import type { Container } from '../../pkg/collector/docker/docker.ts';
import type { Lease } from '../../pkg/collector/ipam/ipam.ts';
import type { RuleSet } from '../../pkg/collector/iptables/rule-sets.ts';
import type { Namespace } from '../../pkg/collector/netns/netns.ts';
import type { Process } from '../../pkg/collector/process/process.ts';
import type { Collector } from '../../pkg/model/collector.ts';
import type { Resource } from '../../pkg/model/resource.ts';
import type { NomadReaders } from '../../pkg/source/nomad/attribute.ts';
import { ALLOC_DIR, collectorOf, type Listed } from './listed.ts';
import type { Program } from './program.ts';
import { NODE_ID } from './servers.ts';
import { storageReadersOf } from './storage-readers.ts';
import type { Helper, Task, Workload } from './workload.ts';
import type { World } from './world.ts';

/** The in-memory node, behind the same interfaces as the real one. Every change is put to the oracle first. */
export function readersOf(world: World, program: Program): NomadReaders {
  const { node, oracle, time } = world;

  const collector = <R extends Resource>(kind: string, list: () => Listed<R>[]) => collectorOf(program, kind, list);

  const signaller = (workload: Workload, task: Task, container: Task['container']) => (signal: string | undefined) => {
    if (task.container !== container || !container?.running) return;
    oracle.signalling(program, workload, task, signal);
    task.signalledAt ??= time.now;
    const obeys = signal === 'SIGKILL' || !(workload.job.stubborn && task.name === 'leader');
    if (obeys) time.after(100, () => (container.running = false));
  };

  const containerOf = (workload: Workload, id: string, name: string) => ({
    kind: 'container',
    id,
    detail: name,
    step: 'container' as const,
    name,
    labels: { 'com.hashicorp.nomad.alloc_id': workload.id },
  });

  const taskContainer = (
    workload: Workload,
    task: Task,
    container: NonNullable<Task['container']>,
  ): Listed<Container> => ({
    ...containerOf(workload, container.id, `${task.name}-${workload.id}`),
    live: container.running,
    binds: [`${workload.foreign ? '/srv/other/alloc' : ALLOC_DIR}/${workload.id}/alloc`],
    erase() {
      if (task.container !== container) return;
      if (container.running) throw new Error('cannot remove a running container');
      oracle.removing(program, workload, 'container');
      task.container = undefined;
    },
    send: signaller(workload, task, container),
  });

  const sandbox = (workload: Workload, id: string): Listed<Container> => ({
    ...containerOf(workload, id, `nomad_init_${workload.id}`),
    live: true,
    binds: [],
    erase() {
      if (workload.sandbox !== id) return;
      oracle.removing(program, workload, 'sandbox');
      workload.sandbox = undefined;
    },
  });

  const facts = (pid: number, started: number, executable: string) =>
    ({ pid, started, executable, parent: 1, procDir: '', netns: 'net:[1]', cgroups: [], outputs: [] }) as const;

  const fifoOf = ({ id, hasDirectory }: Workload, task: Task) =>
    `${ALLOC_DIR}/${id}/alloc/logs/.${task.name}.stdout.fifo${hasDirectory ? '' : ' (deleted)'}`;

  const processOf = (pid: number, started: number, executable: string) =>
    ({
      ...facts(pid, started, executable),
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
    ...processOf(container.pid!, container.startedAt!, '/bin/app'),
    parent: task.logger?.pid ?? 1,
    cgroups: task.name === 'leader' ? [`/nomad/${workload.cgroup}`] : [],
    outputs: workload.job.logs ? [fifoOf(workload, task)] : [],
    erase: () => oracle.fail('a running task was ended as if it were a helper'),
    send: signaller(workload, task, container),
  });

  const processes = () =>
    node.workloads.flatMap((workload) =>
      workload.tasks.flatMap((task) => [
        ...(task.logmon ? [helper(workload, task, 'logmon', task.logmon)] : []),
        ...(task.logger ? [helper(workload, task, 'logger', task.logger)] : []),
        ...(workload.job.exec && task.container?.running ? [taskProcess(workload, task, task.container)] : []),
      ]),
    );

  const ruleSet = { kind: 'iptables', step: 'rules', firewall: 'nft/ipv4', entries: [], chains: [] } as const;
  const networkOf = ({ job }: Workload) => (job.network === 'custom' ? 'custom' : 'nomad');

  const rules = (): Listed<RuleSet>[] => [
    ...node.workloads
      .filter(({ hasRules }) => hasRules)
      .map((workload) => ({
        ...ruleSet,
        id: `nft/ipv4/${networkOf(workload)}/${workload.id}`,
        detail: `port ${workload.job.port}`,
        tie: { by: 'comment' as const, network: networkOf(workload), holder: workload.id },
        addresses: [workload.address!],
        ports: [{ port: workload.job.port, protocol: 'tcp' }],
        erase() {
          if (workload.hasRules) oracle.removing(program, workload, 'rules');
          workload.hasRules = false;
        },
      })),
    ...[...node.forwarded].map((address) => ({
      ...ruleSet,
      id: `nft/ipv4/CNI-FORWARD/${address}`,
      detail: '2 rules',
      tie: { by: 'address' as const, address, doubtful: false },
      addresses: [address],
      vetoedBy: [`ip:${address}`],
      erase() {
        if (node.forwarded.has(address)) oracle.freeing(program, address, 'forward rules');
        node.forwarded.delete(address);
      },
    })),
  ];

  const leases = (): Listed<Lease>[] =>
    [...node.leases].map(([address, holder]) => ({
      kind: 'ip-lease',
      id: `/var/lib/cni/networks/nomad/${address}`,
      detail: address,
      step: 'lease',
      uses: [`ip:${address}`],
      vetoedBy: [`ip:${address}`],
      network: 'nomad',
      address,
      holder: holder?.id ?? '',
      erase() {
        if (!node.leases.has(address) || node.leases.get(address) !== holder) return;
        if (holder) oracle.removing(program, holder, 'lease');
        oracle.freeing(program, address, 'lease');
        node.leases.delete(address);
      },
    }));

  const caches = (): Listed<CniCache>[] =>
    node.workloads
      .filter(({ hasCache }) => hasCache)
      .map((workload) => ({
        kind: 'cni-cache',
        id: `/var/lib/cni/results/${networkOf(workload)}-${workload.id}-eth0`,
        detail: `network ${networkOf(workload)}`,
        step: 'cni-cache',
        network: networkOf(workload),
        holder: workload.id,
        addresses: [workload.address!],
        erase() {
          if (workload.hasCache) oracle.removing(program, workload, 'cache');
          workload.hasCache = false;
        },
      }));

  const namespaces = (): Listed<Namespace>[] =>
    node.workloads
      .filter((workload) => workload.interface)
      .map(({ id, address, sandbox: container }) => ({
        kind: 'netns',
        id: `net:[${id}]`,
        detail: address!,
        step: 'netns',
        uses: [`ip:${address}`],
        addresses: [address!],
        processes: [{ ...facts(2, 0, '/pause'), container }],
        erase: () => oracle.fail("a sandbox's namespace was removed on its own"),
      }));

  return {
    client: {
      name: 'client',
      list: () =>
        program.read('client', () => [
          {
            nodeId: NODE_ID,
            dataDir: '/opt/nomad/data',
            allocDir: ALLOC_DIR,
            agent: world.client.pid?.toString(),
            hasRival: false,
            plugins: new Set(node.workloads.filter(({ job, hasRun }) => job.plugin && hasRun).map(({ id }) => id)),
          },
        ]),
    },
    containers: collector('container', () =>
      node.workloads.flatMap((workload) => [
        ...workload.tasks.flatMap((task) =>
          task.container && !workload.job.exec ? [taskContainer(workload, task, task.container)] : [],
        ),
        ...(workload.sandbox ? [sandbox(workload, workload.sandbox)] : []),
      ]),
    ),
    processes: collector('process', processes),
    ...storageReadersOf(world, program),
    rules: collector('iptables', rules),
    leases: {
      ...collector('ip-lease', leases),
      guard: { step: 'lease', acquire: () => program.lock(world.ipamLock) },
    } as Collector<Listed<Lease>>,
    caches: collector('cni-cache', caches),
    namespaces: collector('netns', namespaces),
  };
}
