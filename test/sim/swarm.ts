import type { Reply } from '../../pkg/source/replies.ts';
import { swarmSource } from '../../pkg/source/swarm/source.ts';
import { managerOf } from './docker.ts';
import { collectorOf } from './listed.ts';
import { taskContainer } from './readers.ts';
import { json, NOMAD_ONLY, PLAIN, type Scheduler } from './scheduler.ts';
import type { Placement } from './servers.ts';
import { KILL_TIMEOUT_MS, labelsOf } from './workload.ts';
import type { World } from './world.ts';

const NODE = 'n'.repeat(25);
const STATES = {
  pending: 'preparing',
  running: 'running',
  unknown: 'running',
  lost: 'orphaned',
  complete: 'shutdown',
  failed: 'failed',
};

const taskOf = ({ workload, desired, status }: Placement) => ({
  ID: workload.id,
  NodeID: NODE,
  DesiredState: desired === 'run' ? 'running' : 'shutdown',
  Status: { State: STATES[status] },
  Spec: { ContainerSpec: { StopGracePeriod: KILL_TIMEOUT_MS * 1e6 } },
});

function reply({ servers: { state, distortions } }: World, path: string): Reply {
  const [, noun, id] = path.split(/[/?]/);
  const absent = (what: string) => json(404, { message: `${what} not found` });
  if (distortions.proxy) return json(404, 'not found');
  if (distortions.noLeader) return json(500, { message: 'The swarm does not have a leader.' });
  if (noun === 'swarm') return json(200, { ID: distortions.otherRegion ? 'other' : 'ours' });
  const isKnown = state.node !== undefined && !distortions.otherRegion;
  if (noun === 'nodes') {
    return isKnown && id === NODE
      ? json(200, { ID: id, Version: { Index: 1 }, Status: { State: state.node } })
      : absent(`node ${id}`);
  }
  if (id.startsWith('filters'))
    return isKnown ? json(200, [...state.placements.values()].map(taskOf)) : absent(`node ${NODE}`);
  const placement = distortions.otherRegion ? undefined : state.placements.get(id);
  return placement ? json(200, taskOf(placement)) : absent(`task ${id}`);
}

export const SWARM: Scheduler = {
  name: 'swarm',
  adapt: (job) => ({ ...job, ...PLAIN, network: 'host', sidecar: false, volume: undefined }),
  lacks: [...NOMAD_ONLY, 'nameless remains', 'reused address'],
  sourceFor(world, program) {
    const containers = () =>
      world.node.workloads.flatMap((workload) => {
        const [task] = workload.tasks;
        const labels = {
          ...labelsOf(workload.job),
          'com.docker.swarm.service.name': workload.job.name,
          'com.docker.swarm.task.id': workload.id,
          'com.docker.swarm.node.id': workload.foreign ? 'o'.repeat(25) : NODE,
        };
        return task.container
          ? [
              {
                ...taskContainer(world, program, workload, task),
                name: `${workload.job.name}.1.${workload.id}`,
                labels,
              },
            ]
          : [];
      });
    const readers = {
      member: { name: 'client', list: () => program.read('client', () => [{ nodeId: NODE }]) },
      containers: collectorOf(program, 'container', containers),
      processes: { name: 'process', list: () => program.read('process', () => []) },
    };
    return swarmSource(readers, [
      managerOf((path) => program.ask(() => reply(world, path), /^\/tasks\/(.*)/.exec(path)?.[1])),
    ]);
  },
};
