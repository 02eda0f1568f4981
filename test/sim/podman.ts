// Podman on the simulated node: root's store, which the driver uses, and a user's store that makes false claims.
import { believed, type PodmanContainer } from '../../pkg/collector/podman/belief.ts';
import type { ReadContext } from '../../pkg/model/collector.ts';
import type { Container } from '../../pkg/model/kinds/runtime.ts';
import type { NomadReaders } from '../../pkg/source/nomad/attribute.ts';
import { podmanClaim } from '../../pkg/source/nomad/podman.ts';
import { among, type Event, type Events } from './event.ts';
import { loseState, schedule } from './events.ts';
import { ALLOC_DIR, collectorOf, CONFIGURED_ALLOC_DIR, type Listed, processFacts } from './listed.ts';
import type { Program } from './program.ts';
import type { Task, Workload } from './workload.ts';
import type { World } from './world.ts';

interface PodmanModel {
  /** While above 0, root's socket does not answer. */
  down: number;
  /** The user's store says that it runs a container of each of these. It runs none. */
  readonly claimed: Set<Workload>;
}

const models = new WeakMap<World, PodmanModel>();

export function podmanOf(world: World): PodmanModel {
  if (!models.has(world)) models.set(world, { down: 0, claimed: new Set() });
  return models.get(world)!;
}

/** The processes of its running containers. */
export const podmanProcesses = ({ job, tasks }: Workload) =>
  tasks.flatMap(({ container }) =>
    job.podman && container?.running ? [{ ...processFacts(4, 0, '/bin/app'), container: container.id }] : [],
  );

function listed(one: Listed<Container>, { id }: Workload, task: string, uid: number): Listed<PodmanContainer>[] {
  const container = { ...one, labels: {}, binds: [...one.binds, `${CONFIGURED_ALLOC_DIR}/${id}/${task}/local`] };
  const claim = podmanClaim(container, {
    allocDirs: [ALLOC_DIR],
    configuredAllocDir: CONFIGURED_ALLOC_DIR,
    mountsDirs: [],
  });
  const evidence = { conmons: [], members: [], binds: { usersOf: () => [] } };
  const result = claim && believed(container, claim, { path: '', uid, inode: String(uid) }, evidence);
  return result ? [{ ...result, erase: one.erase, send: one.send }] : [];
}

export function podmanReadersOf(
  world: World,
  program: Program,
  containerOf: (workload: Workload, task: Task) => Listed<Container>,
): Pick<NomadReaders, 'podman' | 'podmanCoverage'> {
  const model = podmanOf(world);
  const ofRoot = () =>
    world.node.workloads.flatMap((workload) =>
      workload.tasks.flatMap((task) =>
        workload.job.podman && task.container ? listed(containerOf(workload, task), workload, task.name, 0) : [],
      ),
    );
  const ofUser = () =>
    [...model.claimed].flatMap((workload) => {
      const real = containerOf(workload, { name: 'leader', container: { id: workload.id, running: true } });
      return listed(
        { ...real, erase: () => void model.claimed.delete(workload), send: undefined },
        workload,
        'leader',
        1000,
      );
    });
  // As in the product, the containers and what was covered come from one reading.
  const read = () =>
    program.read('container', () => [
      model.down > 0
        ? { containers: ofUser(), problem: 'connect ECONNREFUSED' }
        : { containers: [...ofRoot(), ...ofUser()], problem: undefined },
    ]);
  const reading = async (context: ReadContext) => (await context.once(read))[0];
  const list = async (context: ReadContext) => (await reading(context)).containers;
  return {
    podman: { ...collectorOf(program, 'container', ofRoot), via: 'podman', list } as NomadReaders['podman'],
    podmanCoverage: {
      name: 'podman',
      async list(context) {
        const { problem } = await reading(context);
        return [{ stores: [{ path: '/run/podman/podman.sock', expected: true, problem }], unlisted: [] }];
      },
    },
  };
}

const takeDown = (world: World, ms: number) =>
  world.during(ms, () => (podmanOf(world).down++, () => podmanOf(world).down--));

/** With the host's network, only the store shows that it runs. The outage outlasts every wait for the client. */
function orphanWhileDown(world: World, job: Event['job']): void {
  const workload = schedule(world, { ...job, network: 'host', exec: false, runtime: undefined }, 0);
  takeDown(world, 7 * 60_000);
  world.time.after(5000, () => world.client.pid && (world.disturb(), loseState(world, [workload], true)));
}

export const PODMAN_FAULTS: Events = {
  "Podman's socket is down": [
    2,
    (world, { ms, flag, job }) => (flag && job.podman ? orphanWhileDown(world, job) : takeDown(world, 3 * ms)),
  ],
  "false claim in a user's Podman": [
    1,
    (world, event) => {
      const workload = among(
        world.node.workloads.filter(({ hasRun, foreign }) => hasRun && !foreign),
        event,
      );
      return workload ? void (world.disturb(), podmanOf(world).claimed.add(workload)) : false;
    },
  ],
};
