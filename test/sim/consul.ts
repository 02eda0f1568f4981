// The node's Consul agent, behind the production collector.
import type { ConsulRequest } from '../../pkg/collector/consul/client.ts';
import { consulCollector } from '../../pkg/collector/consul/consul.ts';
import type { Reply } from '../../pkg/collector/request.ts';
import type { Clock } from '../../pkg/model/clock.ts';
import type { Events } from './event.ts';
import type { Program } from './program.ts';
import { isExempt, WEB, type Workload } from './workload.ts';
import type { World } from './world.ts';

const json = (body: unknown): Reply => ({ status: 200, headers: {}, body: JSON.stringify(body) });
const refused = (status: number, body: string): Reply => ({ status, headers: {}, body });

const idOf = ({ id }: Workload, service: string) => `_nomad-task-${id}-group-web-${service}`;

/** The names that `World.unreadable` has for what can be wrong with Consul. */
const CONSUL_TROUBLES = ['consul', 'consul reads', 'consul writes'] as const;

function deregister(world: World, program: Program, id: string): Reply {
  const workload = world.node.workloads.find((one) => one.services.some((name) => idOf(one, name) === id));
  if (!workload) return refused(404, `Unknown service ID "${id}"`);
  if (world.unreadable.includes('consul writes')) return refused(403, 'Permission denied');
  world.oracle.deregistering(program, workload);
  workload.services = workload.services.filter((name) => idOf(workload, name) !== id);
  return json(undefined);
}

export function consulOf(world: World, program: Program) {
  const transport = async ({ method, path, signal }: ConsulRequest): Promise<Reply> => {
    const mayRead = !world.unreadable.includes('consul reads');
    if (method === 'POST') return json([{ Allow: mayRead }]);
    if (method === 'GET') {
      const all = () => world.node.workloads.flatMap((one) => one.services.map((name) => idOf(one, name)));
      const ids = await program.read('consul', () => (mayRead ? all() : []));
      return json(Object.fromEntries(ids.map((ID) => [ID, { ID, Service: 'web' }])));
    }
    let reply = refused(500, '');
    await program.effect('deregister', signal, () => {
      if (world.unreadable.includes('consul')) throw new Error('connect ECONNREFUSED');
      reply = deregister(world, program, decodeURIComponent(path.split('/').at(-1)!));
    });
    return reply;
  };
  const clock = {
    monotonic: () => world.time.now,
    after: (ms, fire) => program.machine.clock.after(ms, fire),
  } as Clock;
  const collector = consulCollector(transport, () => world.node.workloads.some(({ job }) => job.services), clock);
  const remove: typeof collector.remove = (batch, removal) => {
    program.beginStep(removal.signal);
    return collector.remove(batch, removal);
  };
  return { ...collector, remove };
}

/** Another cluster's client has registered it with the same agent. It runs on another host, so nothing here shows it. */
export function strangersService({ node }: World): Workload {
  const stranger = node.add({ ...WEB, name: 'stranger', network: 'host', port: 1, services: true });
  return Object.assign(stranger, { foreign: true, services: ['http'] });
}

export const CONSUL_FAULTS: Events = {
  "a stranger's service": [1, strangersService],
  'Consul is down or refuses': [
    2,
    (world, { ms, pick }) =>
      world.during(ms, () => {
        const trouble = CONSUL_TROUBLES[pick % CONSUL_TROUBLES.length];
        world.unreadable.push(trouble);
        return () => world.unreadable.splice(world.unreadable.indexOf(trouble), 1);
      }),
  ],
};

/** A dead workload to which Consul still routes, with no reason for that. Only a lost ledger loses the proof. */
export function stillRouted(world: World): Workload | undefined {
  return world.node.workloads.find((one) => {
    const placement = world.servers.of(one);
    if (one.services.length === 0 || one.foreign || one.supervised || one.running || isExempt(one.job)) return false;
    if (placement?.desired === 'run' && !placement.allDead) return false;
    const state = world.stateOf(one) ?? '';
    const mayBeUnseen = one.job.runtime !== undefined || (world.servers.hasPluginDriver && !placement);
    return !(mayBeUnseen && state.startsWith('Held')) && !(state.includes('Unproven') && !world.oracle.known.has(one));
  });
}
