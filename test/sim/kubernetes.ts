import type { PodContainer, Process } from '../../pkg/model/kinds/runtime.ts';
import type { Mount } from '../../pkg/model/kinds/storage.ts';
import { addressUse, volumeUse } from '../../pkg/model/use.ts';
import type { Reply } from '../../pkg/source/replies.ts';
import type { KubernetesReaders } from '../../pkg/source/kubernetes/attribute.ts';
import { NEEDS_PLUGIN, type PodVolumePath } from '../../pkg/source/kubernetes/csi-layout.ts';
import { kubernetesSource } from '../../pkg/source/kubernetes/source.ts';
import {
  BLOCK_VOLUME,
  emptyNamespaces,
  KUBELET_LEAKS,
  namespacesOfSandbox,
  podList,
  remnantReadersOf,
  remnantsOf,
  ROOT,
  shimProcesses,
} from './kubelet-leaks.ts';
import { kubeletOf, KUBERNETES_FAULTS, type Start } from './kubernetes-faults.ts';
import { readsFrom } from './kubernetes-reads.ts';
import { hookAnnotations, hookStarter, signalWithPeriod } from './kubernetes-stop.ts';
import { collectorOf, type Listed, processFacts } from './listed.ts';
import { networkReadersOf } from './network-readers.ts';
import type { Program } from './program.ts';
import { sandboxContainer, taskContainer } from './readers.ts';
import { json, NOMAD_ONLY, PLAIN, type Scheduler } from './scheduler.ts';
import type { Placement } from './servers.ts';
import { externalId, KILL_TIMEOUT_MS, labelsOf, type Workload } from './workload.ts';
import type { World } from './world.ts';

const podOf = (world: World, { workload, workload: { id, job }, desired, modified }: Placement) => ({
  metadata: {
    uid: id,
    name: id,
    namespace: 'default',
    labels: labelsOf(job),
    resourceVersion: String(modified),
    deletionTimestamp: desired === 'stop' ? '2026-01-01T00:00:00Z' : undefined,
  },
  spec: {
    nodeName: 'node',
    terminationGracePeriodSeconds: KILL_TIMEOUT_MS / 1000,
    containers: [
      {
        name: 'leader',
        ports: [{ hostPort: job.port }],
      },
    ],
    initContainers: job.sidecar ? [{ name: 'sidecar', restartPolicy: 'Always' }] : [],
    volumes: job.volume ? [{ persistentVolumeClaim: {} }] : [],
  },
  status: { phase: workload.hasRun || kubeletOf(world).restarting.has(workload) ? 'Running' : 'Pending' },
});

/** A pod that has ended is deleted by its kubelet. */
function reply(world: World, path: string): Reply {
  const { state, distortions } = world.servers;
  const names = path.split(/[/?]/).slice(3);
  const absent = json(404, { kind: 'Status', reason: 'NotFound', details: { name: names.at(-1) } });
  const pods = distortions.otherRegion
    ? []
    : [...state.placements.values()].filter(({ allDead }) => !allDead).map((one) => podOf(world, one));
  if (distortions.proxy) return json(404, 'not found');
  if (distortions.noLeader) return json(500, { message: 'etcdserver: leader changed' });
  if (names[1] === 'kube-system') return json(200, { metadata: { uid: distortions.otherRegion ? 'other' : 'ours' } });
  if (names[0] === 'pods') {
    const list = { kind: 'PodList', metadata: { resourceVersion: String(state.index) }, items: pods };
    return json(200, podList(world, list, path.endsWith('resourceVersion=0')));
  }
  if (names[0] === 'nodes') {
    const conditions = [{ type: 'Ready', status: state.node === 'ready' ? 'True' : 'Unknown' }];
    const status = { conditions, addresses: [{ address: '10.0.0.1' }], nodeInfo: { bootID: 'boot' } };
    return state.node && !distortions.otherRegion ? json(200, { status }) : absent;
  }
  const pod = pods.find(({ metadata }) => metadata.name === names[3]);
  return pod ? json(200, pod) : absent;
}

/** A stranger is a static pod. A sandbox is listed for as long as a container is in it. */
function containersOf(world: World, program: Program): Listed<PodContainer>[] {
  const { wrongRuntime, forgotten } = kubeletOf(world);
  if (wrongRuntime > 0) program.listsWrongRuntime();
  return world.node.workloads.flatMap((workload) => {
    if (wrongRuntime > 0 || (forgotten.has(workload) && workload.running)) return [];
    const { id, tasks, foreign, attachment = id } = workload;
    const common = {
      via: 'cri',
      pod: { uid: id, name: id, namespace: 'default' },
      annotations: { 'kubernetes.io/config.source': foreign ? 'file' : 'api' },
    };
    const inner = tasks
      .filter(({ container }) => container)
      .map((task): Listed<PodContainer> => {
        const container = taskContainer(world, program, workload, task);
        return {
          ...container,
          ...common,
          task: task.name,
          mounter: workload.job.plugin,
          annotations: { ...common.annotations, ...hookAnnotations(workload) },
          send: signalWithPeriod(world, workload, task, container),
        };
      });
    const sandbox = {
      ...sandboxContainer(world, program, workload),
      ...common,
      id: attachment,
      state: workload.sandbox ? 'ready' : 'stopped',
      step: 'sandbox' as const,
      live: false,
    };
    return inner.length > 0 || (workload.sandbox && !workload.unlisted) ? [...inner, sandbox] : [];
  });
}

function processesOf({ node, oracle }: World): Listed<Process>[] {
  return node.workloads.flatMap(({ id, sandbox, tasks }) =>
    [sandbox, ...tasks.map(({ container }) => container?.running && container.id)]
      .filter((container) => typeof container === 'string')
      .map((container) => ({
        ...processFacts(parseInt(container.slice(0, 6), 16), 0, '/bin/app'),
        ...({ kind: 'process', id: container, detail: 'app', step: 'helper', self: false } as const),
        container,
        cgroups: [`/kubepods/besteffort/pod${id}/${container}`],
        erase: () => oracle.fail(`ended a process of ${id} behind its runtime`),
      })),
  );
}

const stagingOf = (name: string) => `${ROOT}/disks/${name}/globalmount`;

function mountsOf(world: World): Mount[] {
  const mount = (id: string, device: string, root: string): Mount => ({
    ...({ kind: 'mount', id, detail: 'ext4', step: 'mount', type: 'ext4' } as const),
    shows: [{ device, root }],
  });
  return [
    ...[...world.node.staged].flatMap((name) =>
      ['', '/mirror'].map((above) => mount(above + stagingOf(name), name, '/')),
    ),
    ...[...kubeletOf(world).binds].map(({ point, volume, root }) => mount(point, volume, root)),
  ];
}

/** The network of each sandbox that is being made. Its namespace holds the address, and no process yet. */
function startingOf(world: World) {
  // A kubelet's end cancels its requests, and the runtime undoes them. The next kubelet asks again, unless the pod has gone.
  const isAskedFor = ({ kubelet, workload }: Start) => kubelet === world.client.pid || world.servers.of(workload);
  const isUnderWay = (start: Start) =>
    kubeletOf(world).starts.has(start) && !start.workload.hasRun && isAskedFor(start);
  const each =
    <R>(part: (start: Start) => R | undefined) =>
    () =>
      [...kubeletOf(world).starts].filter(isUnderWay).flatMap((start) => {
        const erase = () =>
          isUnderWay(start) && world.oracle.fail(`took the network of ${start.workload.id} as it started`);
        const resource = part(start);
        return resource ? [{ detail: start.address, addresses: [start.address], ...resource, erase }] : [];
      });
  return {
    rules: each(({ sandbox, workload }) => ({
      ...({ kind: 'iptables', step: 'rules', firewall: 'nft/ipv4', entries: [], chains: [] } as const),
      id: `nft/ipv4/nomad/${sandbox}`,
      tie: { by: 'comment' as const, network: 'nomad', holder: sandbox },
      ports: [{ port: workload.job.port, protocol: 'tcp' }],
    })),
    leases: each(({ sandbox, address }) => ({
      ...({ kind: 'ip-lease', step: 'lease', network: 'nomad', address, holder: sandbox } as const),
      id: `/var/lib/cni/networks/nomad/${address}`,
      uses: [addressUse(address)],
      vetoedBy: [addressUse(address)],
    })),
    caches: each(({ sandbox, workload, cached }) => {
      const result = { network: 'nomad', holder: sandbox, namespace: `cni-${sandbox}`, pod: { uid: workload.id } };
      return cached ? ({ kind: 'cni-cache', id: sandbox, step: 'cni-cache', ...result } as const) : undefined;
    }),
    namespaces: each(({ sandbox, address }) => ({
      ...({ kind: 'netns', id: `/run/netns/cni-${sandbox}`, step: 'netns', name: `cni-${sandbox}` } as const),
      uses: [addressUse(address)],
      processes: [],
    })),
  };
}

function volumesOf(world: World, program: Program): Listed<PodVolumePath>[] {
  const { node, oracle } = world;
  const { records, binds } = kubeletOf(world);
  const pathOf = (
    id: string,
    name: string,
    holder: Workload | undefined,
    unmount: (told: boolean) => void,
  ): Listed<PodVolumePath> => {
    const volume = { driver: 'disks', handle: externalId(name), name: `disks/${name}` };
    return {
      kind: 'csi-mount',
      id,
      detail: name,
      step: holder ? 'unpublish' : 'unstage',
      uses: [NEEDS_PLUGIN, ...(holder ? [volumeUse(volume.name)] : [])],
      mounted: true,
      floor: ROOT,
      holder: holder?.id,
      volume,
      map: holder && name === BLOCK_VOLUME ? { point: `${id}/map`, link: `${id}/link` } : undefined,
      erase() {
        const isUsed = [...remnantsOf(world).deviceUses].some(({ since }) => since < program.authority.at);
        if (this.map && isUsed && holder?.published) oracle.fail(`unmapped ${name}, whose device is in use`);
        if (this.call && (this.call.volumeId !== externalId(name) || this.call.path !== id))
          oracle.fail(`called the plugin wrongly for ${id}`);
        unmount(this.call !== undefined);
      },
    };
  };
  const published = node.workloads.filter((workload) => workload.published);
  return [
    ...published.map((workload) =>
      pathOf(`${ROOT}/pods/${workload.id}/mount`, workload.job.volume!, workload, (told) =>
        oracle.unpublish(program, workload, told),
      ),
    ),
    ...[...node.staged].map((name) =>
      pathOf(stagingOf(name), name, undefined, (told) => {
        const bind = [...binds].find(({ volume, since }) => volume === name && since < program.authority.at);
        if (bind && node.staged.has(name)) oracle.fail(`unstaged ${name}, which is mounted at ${bind.point}`);
        oracle.unstage(program, name, told);
      }),
    ),
    ...[...records].map((record) => ({
      ...pathOf(stagingOf(record.volume), record.volume, undefined, (told) => {
        if (!records.delete(record)) return;
        world.reach('step', 'record of a staging path');
        if (!told) oracle.fail(`unlinked the record of ${record.volume} without a call to its plugin`);
        if (record.kubelet !== undefined && record.kubelet === world.client.pid)
          oracle.fail(`unlinked the record of ${record.volume}, which the kubelet still needs`);
      }),
      mounted: false,
      uses: [],
      writtenAt: record.writtenAt,
    })),
  ];
}

function podReadersOf(world: World, program: Program): KubernetesReaders {
  const reader = <T>(name: string, list: () => T[]) => ({ name, list: () => program.read(name, list) });
  const containers = {
    ...collectorOf(program, 'container', () => containersOf(world, program)),
    via: 'cri',
    startHook: hookStarter(world, program),
  };
  const starting = startingOf(world);
  return {
    kubelet: reader('client', () => [
      {
        root: ROOT,
        writtenRoot: ROOT,
        criEndpoint: '/run/cri.sock',
        pods: new Set(world.node.workloads.map(({ id }) => id)),
        process: world.client.pid?.toString(),
        startedAt: kubeletOf(world).startedAt.get(world.client.pid),
        runningMs: world.client.pid && world.time.now - kubeletOf(world).startedAt.get(world.client.pid)!,
        bootId: 'boot',
        uptimeMs: world.time.now,
        addresses: ['10.0.0.1'],
      },
    ]),
    processes: collectorOf(program, 'process', () => [...processesOf(world), ...shimProcesses(world, program)]),
    containers,
    networks: reader('networks', () => ['nomad']),
    mounts: reader('mount', () => mountsOf(world)),
    binds: reader('binds', () => [{ usersOf: () => [] }]),
    volumes: collectorOf(program, 'csi-mount', () => volumesOf(world, program)),
    ...remnantReadersOf(world, program, (workload) => kubeletOf(world).forgotten.has(workload)),
    ...networkReadersOf(world, program, ({ attachment }) => attachment!, {
      ...starting,
      namespaces: () => [...starting.namespaces(), ...emptyNamespaces(world, program)],
    }),
  };
}

export const KUBERNETES: Scheduler = {
  name: 'kubernetes',
  adapt: (job) => ({ ...job, ...PLAIN, network: 'bridge' }),
  lacks: NOMAD_ONLY,
  faults: { ...KUBERNETES_FAULTS, ...KUBELET_LEAKS },
  sourceFor(world, program) {
    return kubernetesSource(podReadersOf(world, program), {
      nodeName: 'node',
      get: readsFrom((path) => program.ask(() => reply(world, path), /\/pods\/(.*)/.exec(path)?.[1])),
      findPlugin: async () =>
        world.node.workloads.some(({ job, running }) => job.plugin && running) ? 'csi.sock' : undefined,
      findNamespaces: namespacesOfSandbox(world),
      takesOwnerless: () => true,
    });
  },
};
