import fc from 'fast-check';
import { among, type Event, type Events, isApproval, type Past, type Play } from './event.ts';
import { FLEET } from './fleet-events.ts';
import { LOOP_FAULTS, OPERATOR_EVENTS } from './operator-events.ts';
import type { Point, Trap } from './program.ts';
import type { Scheduler } from './scheduler.ts';
import { type Distortions, FIRST_INDEX, type State, VOLUMES } from './servers.ts';
import { type Job, PLUGIN, WEB, type Workload } from './workload.ts';
import type { World } from './world.ts';

const live = ({ node, servers }: World) =>
  node.workloads.filter((one) => one.supervised && !one.stopping && !one.ended && servers.of(one)?.desired === 'run');
const dead = ({ node, servers }: World) =>
  node.workloads.filter(
    (one) => !one.supervised && !one.foreign && (one.ended || !servers.of(one)) && node.remainsOf(one).length > 0,
  );

/** An event about one live workload, which takes a running client. */
const onLive =
  (play: (world: World, workload: Workload, event: Event) => void): Play =>
  (world, event) => {
    const workload = among(live(world), event);
    if (!workload || !world.client.pid) return false;
    return play(world, workload, event);
  };

/** The first job with a volume brings the CSI plugin along. */
export function schedule(world: World, wish: Event['job'], afterMs?: number): Workload {
  const { client, node, scheduler } = world;
  const job = scheduler.adapt(wish);
  if (job.volume && !node.workloads.some((one) => one.job.plugin))
    client.schedule(scheduler.adapt({ ...WEB, ...PLUGIN }), 0);
  return client.schedule({ ...job, name: `job${node.workloads.length}` }, afterMs);
}

/** A pool whose lock allocgc cannot take is safe only because a placement comes before its ADD, so those take their time. */
function startAtOnce(world: World, job: Event['job']): void {
  const workload = schedule(world, job);
  if (job.network !== 'custom') world.client.startNow(workload);
}

/** The client that comes back does not know their directories, so its GC leaves them. */
export function loseState(world: World, workloads: Workload[], purge: boolean): void {
  world.client.kill();
  for (const workload of workloads) world.servers.update(workload, { desired: 'stop' });
  if (purge) world.servers.collectGarbage();
  world.client.start(false);
}

function giveUpAll(
  { node, servers }: World,
  change: { status: 'lost'; desired: 'stop' } | { status: 'unknown' },
): void {
  for (const workload of node.workloads)
    if (!workload.ended && servers.of(workload)?.desired === 'run') servers.update(workload, change);
}

/** The client is away for a while. The agent sees that as well as it sees anything, so it is no disturbance. */
function withoutClient(world: World, ms: number, begin: () => void): unknown {
  if (!world.client.pid) return false;
  begin();
  return world.time.after(ms, () => world.client.start());
}

/** The servers come back with other state. The client takes its time to believe them. */
function replaceServers(world: World, state: State, deafMs: number): void {
  const { servers, client, oracle, time } = world;
  for (const [id, { workload, created }] of servers.state.placements) {
    if (!state.placements.has(id) && oracle.known.has(workload))
      oracle.lostWithState.set(workload, { since: time.now, index: created });
  }
  servers.state = state;
  oracle.replacedAt = time.now;
  client.deafUntil = time.now + deafMs;
  time.after(Math.min(deafMs, 10_000), () => client.pid && (servers.state.node = 'ready'));
  time.after(deafMs, () => client.sync());
}

/** The snapshot has none of this node's workloads. Other nodes' work raises the index, and then the client loses its state. */
function restoreAndCatchUp(world: World, backup: State): void {
  const { servers, client, time } = world;
  const { index } = servers.state;
  const restored = { ...backup, placements: new Map(), index: FIRST_INDEX };
  replaceServers(world, restored, 60_000);
  time.after(45_000, () => {
    if (servers.state !== restored || !client.pid) return;
    world.disturb();
    world.reach('fault', 'restored servers whose index catches up');
    restored.index += index;
    loseState(world, [], false);
  });
}

const distort =
  (name: keyof Distortions): Play =>
  (world, { ms }) =>
    world.during(ms, () => {
      world.servers.distortions[name]++;
      return () => world.servers.distortions[name]--;
    });

const trap =
  (does: Trap['does'], points: Point[]): Play =>
  (world, event) =>
    world.traps.push({ does, point: among(points, event)!, skip: Math.floor(event.pick / points.length) % 9 });

/** What the cluster and its operators do. */
const HAPPENINGS: Events = {
  start: [5, (world, { job }) => schedule(world, job)],
  stop: [2, onLive(({ servers }, workload) => servers.update(workload, { desired: 'stop' }))],
  purge: [
    3,
    onLive(({ servers }, workload) => (servers.update(workload, { desired: 'stop' }), servers.collectGarbage())),
  ],
  'restart of all tasks': [
    2,
    onLive(
      ({ client }, workload, { ms }) =>
        workload.job.prestart && !workload.tasks.at(-1)!.container && client.rerunPrestart(workload, ms),
    ),
  ],
  'server GC': [3, ({ servers }) => servers.collectGarbage()],
  'failed restore': [6, onLive(({ client }, workload, { flag }) => client.failRestore(workload, flag))],
  'lost client state': [
    6,
    onLive((world, workload, { flag, pick }) => {
      if (pick % 5 === 0 && !workload.job.plugin) {
        world.reach('event', 'update that the client forgets');
        world.client.replace(workload);
      }
      loseState(world, [workload], flag);
    }),
  ],
  'mass disappearance': [
    2,
    onLive((world) => {
      const all = live(world);
      loseState(world, all, true);
      world.oracle.vanishing(all);
    }),
  ],
  'client restart': [2, (world) => withoutClient(world, 1000, () => world.client.kill())],
  'node down': [
    2,
    (world, { ms, flag }) =>
      withoutClient(world, ms, () => {
        world.client.kill();
        world.servers.state.node = flag ? 'down' : 'disconnected';
        giveUpAll(world, flag ? { status: 'lost', desired: 'stop' } : { status: 'unknown' });
      }),
  ],
  'node deleted': [
    1,
    (world, { ms }) =>
      withoutClient(world, ms, () => {
        world.client.kill();
        world.servers.state.node = undefined;
        giveUpAll(world, { status: 'lost', desired: 'stop' });
      }),
  ],
  reboot: [
    1,
    (world) =>
      withoutClient(world, 5000, () => {
        world.client.powerOff();
        giveUpAll(world, { status: 'lost', desired: 'stop' });
        if (world.agent) world.crashed(world.agent.program, 4000);
      }),
  ],
  'an orphan exits': [
    1,
    (world, event) =>
      among(dead(world), event)?.tasks.forEach(({ container }) => container && (container.running = false)),
  ],
  'a stranger starts': [
    1,
    ({ node }, { job }) => {
      const stranger = Object.assign(
        node.add({ ...job, name: 'stranger', network: 'host', exec: false, runtime: undefined, podman: undefined }),
        {
          foreign: true,
        },
      );
      stranger.tasks[0].container = { id: node.serial(64), running: true };
    },
  ],
  'nameless remains': [
    2,
    ({ node }, { flag, pick }) => {
      const address = `${flag ? '172.26.64' : '10.90.0'}.${2 + (pick % 6)}`;
      if (node.leases.has(address) || node.workloads.some((one) => one.interface === address)) return false;
      return flag && pick % 2 === 0 ? node.leases.set(address, undefined) : node.forwarded.add(address);
    },
  ],
  ...OPERATOR_EVENTS,
};

const FAULTS: Events = {
  crash: [8, trap('crash', ['before effect', 'after effect', 'before write', 'after write'])],
  'failing call': [3, trap('fail', ['before effect', 'after effect', 'read', 'ask', 'before write'])],
  'hung call': [2, trap('hang', ['before effect', 'after effect', 'read', 'ask'])],
  'slow call': [2, trap('stall', ['before effect', 'read', 'ask', 'before write'])],
  'start between two reads': [
    3,
    (world, event, past) =>
      trap(() => startAtOnce(world, event.job), ['read', 'ask', 'before effect'])(world, event, past),
  ],
  'reused address': [
    2,
    (world, event) => {
      const { node } = world;
      const former = among(
        dead(world).filter((one) => one.address && !one.interface),
        event,
      );
      if (!former || world.ipamLock.held) return false;
      if (node.leases.get(former.address!) === former) node.leases.delete(former.address!);
      return schedule(world, { ...event.job, network: former.job.network });
    },
  ],
  'leader change': [
    2,
    (world, event, past) => {
      distort('noLeader')(world, { ...event, ms: event.ms / 10 }, past);
      world.during(event.ms / 10 + 3000, () => {
        world.servers.deposed = past.backup;
        return () => (world.servers.deposed = undefined);
      });
    },
  ],
  'filtered answers': [2, distort('filtered')],
  'stale answers': [2, distort('follower')],
  "a proxy's answers": [1, distort('proxy')],
  "another region's answers": [1, distort('otherRegion')],
  "a stranger's servers": [2, distort('stranger')],
  'key rotation': [
    1,
    ({ servers: { state }, time }) => (state.keys = [...state.keys.slice(-2), `rotated at ${time.now}`]),
  ],
  'restored servers': [
    2,
    (world, { ms, pick }, { backup }) =>
      pick % 4 === 0
        ? restoreAndCatchUp(world, backup)
        : replaceServers(world, { ...backup, placements: new Map(backup.placements) }, ms),
  ],
  'rebuilt servers': [
    2,
    (world, { ms }) =>
      replaceServers(
        world,
        { placements: new Map(), index: 0, node: undefined, keys: [`new at ${world.time.now}`] },
        ms,
      ),
  ],
  partition: [2, (world, { ms }) => world.during(ms, () => (world.partitioned++, () => world.partitioned--))],
  'unreadable host': [
    2,
    (world, event) =>
      world.during(event.ms, () => {
        world.unreadable.push(
          among(
            ['container', 'process', 'iptables', 'nftables', 'ip-lease', 'netns', 'csi-mount', 'mount', 'binds'],
            event,
          )!,
        );
        return () => world.unreadable.shift();
      }),
  ],
  'clock jump': [2, (world, { ms, flag }) => (world.wallSkewMs += (flag ? 1000 : -1000) * ms)],
  'full disk': [2, (world, { ms }) => world.during(ms, () => (world.disk.full++, () => world.disk.full--))],
  'agent down': [1, (world, { ms }) => (world.agent ? world.crashed(world.agent.program, ms) : false)],
  ...LOOP_FAULTS,
};

export function play(world: World, event: Event, past: Past): void {
  if (world.scheduler.lacks.includes(event.kind)) return;
  // With the client down, nothing may show that the servers are a stranger's. A hold then asks the operator to check.
  if (isApproval(event) && world.servers.distortions.stranger > 0 && !world.client.pid) return;
  const faults = { ...FAULTS, ...FLEET.faults, ...world.scheduler.faults };
  const isFault = event.kind in faults;
  const before = world.servers.snapshot();
  world.oracle.observe();
  const applied = (isFault ? faults : { ...HAPPENINGS, ...FLEET.events })[event.kind][1](world, event, past) !== false;
  world.client.sync();
  world.oracle.observe();
  if (event.pick % 3 === 0) past.backup = before;
  if (!applied) return;
  // A trap counts when it springs.
  if (!/crash|call$|two reads/.test(event.kind)) world.reach(isFault ? 'fault' : 'event', event.kind);
  if (event.applied) world.wake();
  else if (!isFault) world.reach('fault', 'lost event');
}

const mostly = <T>(usual: T, other: fc.Arbitrary<T>, odds = 3) =>
  fc.oneof({ withCrossShrink: true }, { weight: odds, arbitrary: fc.constant(usual) }, { weight: 1, arbitrary: other });
const seconds = (min: number, max: number) => fc.integer({ min, max }).map((n) => n * 1000);

export const jobs: fc.Arbitrary<Event['job']> = fc.record({
  network: mostly<Job['network']>('bridge', fc.constantFrom('host', 'custom'), 2),
  port: fc.integer({ min: 8080, max: 8087 }),
  system: mostly(false, fc.constant(true)),
  logs: mostly(true, fc.constant(false)),
  delayMs: mostly(0, seconds(1, 70)),
  sidecar: mostly(false, fc.constant(true)),
  stubborn: mostly(false, fc.constant(true), 5),
  preStop: mostly<Job['preStop']>(undefined, fc.constantFrom('exec', 'sleep', 'fails', 'hangs'), 1),
  poststopMs: mostly(0, seconds(1, 70)),
  exec: mostly(false, fc.constant(true), 5),
  exec2: mostly(false, fc.constant(true), 2),
  runtime: mostly<Job['runtime']>(undefined, fc.constantFrom('container', 'machine'), 15),
  podman: mostly<Job['podman']>(undefined, fc.constantFrom('plain', 'hidden'), 6),
  clearUpMs: mostly<number | undefined>(undefined, seconds(1, 50)),
  prestart: mostly(false, fc.constant(true), 7),
  secrets: mostly(false, fc.constant(true)),
  services: mostly(false, fc.constant(true), 2),
  volume: mostly<string | undefined>(undefined, fc.constantFrom(...VOLUMES), 5),
  precious: mostly(false, fc.constant(true), 30),
});

export const eventsOf = ({ faults }: Scheduler, more: Events = {}): fc.Arbitrary<Event> =>
  fc.record({
    kind: fc.constantFrom(
      ...Object.entries({ ...HAPPENINGS, ...FAULTS, ...faults, ...more }).flatMap(([kind, [weight]]) =>
        Array<string>(weight).fill(kind),
      ),
    ),
    afterMs: mostly(500, seconds(0, 45), 1),
    pick: fc.nat(179),
    ms: seconds(1, 90),
    flag: fc.boolean(),
    applied: fc.boolean(),
    job: jobs,
  });
