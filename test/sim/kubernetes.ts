import type { PodContainer } from '../../pkg/collector/cri/cri.ts';
import type { PodVolumePath } from '../../pkg/source/kubernetes/csi-layout.ts';
import { kubernetesSource } from '../../pkg/source/kubernetes/source.ts';
import type { Reply } from '../../pkg/host/http.ts';
import { collectorOf, type Listed } from './listed.ts';
import { networkReadersOf } from './network-readers.ts';
import type { Program } from './program.ts';
import { sandboxContainer, taskContainer } from './readers.ts';
import { json, NOMAD_ONLY, PLAIN, type Scheduler } from './scheduler.ts';
import type { Placement } from './servers.ts';
import { externalId, KILL_TIMEOUT_MS, labelsOf, type Workload } from './workload.ts';
import type { World } from './world.ts';

const ROOT = '/var/lib/kubelet';

const podOf = ({ workload: { id, job }, desired, status, modified }: Placement) => ({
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
  status: { phase: status === 'pending' ? 'Pending' : 'Running' },
});

/** A pod that has ended is deleted by its kubelet. */
function reply({ servers: { state, distortions } }: World, path: string): Reply {
  const names = path.split(/[/?]/).slice(3);
  const absent = json(404, { kind: 'Status', reason: 'NotFound', details: { name: names.at(-1) } });
  const pods = distortions.otherRegion
    ? []
    : [...state.placements.values()].filter(({ allDead }) => !allDead).map(podOf);
  if (distortions.proxy) return json(404, 'not found');
  if (distortions.noLeader) return json(500, { message: 'etcdserver: leader changed' });
  if (names[1] === 'kube-system') return json(200, { metadata: { uid: distortions.otherRegion ? 'other' : 'ours' } });
  if (names[0] === 'pods')
    return json(200, { kind: 'PodList', metadata: { resourceVersion: String(state.index) }, items: pods });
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
  return world.node.workloads.flatMap((workload) => {
    const { id, tasks, foreign, attachment = id } = workload;
    const common = {
      via: 'cri',
      pod: { uid: id, name: id, namespace: 'default' },
      annotations: { 'kubernetes.io/config.source': foreign ? 'file' : 'api' },
    };
    const inner = tasks
      .filter(({ container }) => container)
      .map((task) => ({
        ...taskContainer(world, program, workload, task),
        ...common,
        task: task.name,
        mounter: workload.job.plugin,
      }));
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

function volumesOf({ node, oracle }: World, program: Program): Listed<PodVolumePath>[] {
  const pathOf = (
    id: string,
    name: string,
    holder: Workload | undefined,
    unmount: (told: boolean) => void,
  ): Listed<PodVolumePath> => {
    const volume = { driver: 'disks', handle: externalId(name), use: `volume:disks/${name}` };
    return {
      kind: 'csi-mount',
      id,
      detail: name,
      step: holder ? 'unpublish' : 'unstage',
      uses: ['kubernetes-csi-plugin', ...(holder ? [volume.use] : [])],
      mounted: true,
      floor: ROOT,
      holder: holder?.id,
      volume,
      erase() {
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
      pathOf(`${ROOT}/disks/${name}/globalmount`, name, undefined, (told) => oracle.unstage(program, name, told)),
    ),
  ];
}

export const KUBERNETES: Scheduler = {
  name: 'kubernetes',
  adapt: (job) => ({ ...job, ...PLAIN, network: 'bridge' }),
  lacks: NOMAD_ONLY,
  sourceFor(world, program) {
    const reader = <T>(name: string, list: () => T[]) => ({ name, list: () => program.read(name, list) });
    const readers = {
      kubelet: reader('client', () => [
        {
          root: ROOT,
          pods: new Set(world.node.workloads.map(({ id }) => id)),
          process: world.client.pid?.toString(),
          bootId: 'boot',
          addresses: ['10.0.0.1'],
        },
      ]),
      containers: { ...collectorOf(program, 'container', () => containersOf(world, program)), via: 'cri' },
      networks: reader('networks', () => ['nomad']),
      processes: reader('process', () => []),
      mounts: reader('mount', () => []),
      volumes: collectorOf(program, 'csi-mount', () => volumesOf(world, program)),
      ...networkReadersOf(world, program, ({ attachment }) => attachment!),
    };
    return kubernetesSource(readers, {
      nodeName: 'node',
      get: (path) => program.ask(() => reply(world, path), /\/pods\/(.*)/.exec(path)?.[1]),
      findPlugin: async () =>
        world.node.workloads.some(({ job, running }) => job.plugin && running) ? 'csi.sock' : undefined,
      takesNameless: () => true,
    });
  },
};
