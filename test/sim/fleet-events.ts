// What operators do through the fleet's store, and what goes wrong with that store.
import { decodeCommands } from '../../pkg/fleet/nomad/formats.ts';
import { PATHS } from '../../pkg/fleet/nomad/paths.ts';
import type { NodeCommand, SwitchName } from '../../pkg/model/fleet.ts';
import { isFleetBraked, type Ledger } from '../../pkg/model/ledger.ts';
import type { Leak } from '../../pkg/report/objects.ts';
import { among, type Event, type Events, type Play } from './event.ts';
import { holdOwner, makeLeak, pauseNode } from './operator-events.ts';
import { DAMAGED } from './oracle.ts';
import { EPOCH, NODE_ID } from './servers.ts';
import type { Workload } from './workload.ts';
import type { World } from './world.ts';

export const COMMANDS = PATHS.commands + NODE_ID;
export const REPORT = PATHS.reports + NODE_ID;
const GARBAGE = [{ version: '2' }, { version: '1', pause: '{"isOn', commands: '[' }, { other: 'x' }];

let serial = 0;
const now = ({ time }: World) => new Date(EPOCH + time.now).toISOString();
/** The reason tells one command from another. */
const originOf = (world: World) => ({ by: 'ana', at: now(world), reason: `command ${++serial}` });
/** An operator works on another host, which no fault of this node cuts off. */
const operatorOf = (world: World) => world.storeVia(async () => undefined);
/** Only a lost reply makes a command fail, and the write has then happened. */
const mayLoseReply = (error: Error) => (error.message === 'socket hang up' ? undefined : Promise.reject(error));

export async function turnOn(world: World, name: SwitchName): Promise<void> {
  const origin = originOf(world);
  world.oracle.fleet.turnedOn(name, ({ reason }) => reason === origin.reason);
  await operatorOf(world)
    .setSwitch(name, { isOn: true, ...origin })
    .catch(mayLoseReply);
}

export async function resumeFleet(world: World): Promise<void> {
  world.oracle.fleet.resumed();
  for (const name of ['brake', 'pause'] as const) {
    await operatorOf(world)
      .setSwitch(name, { isOn: false, ...originOf(world) })
      .catch(mayLoseReply);
  }
}

const listOf = ({ variables }: World) => decodeCommands(variables.get(COMMANDS));

/** A hold or a pause protects from when the ledger has it, unless an operator has said something else since. */
function awaitStop(world: World, idOf: () => string | undefined, workload?: Workload): void {
  const { oracle } = world;
  const { era } = oracle;
  let id: string | undefined;
  const isIn = ({ taken }: Ledger) => taken?.includes((id ??= idOf())!) === true;
  const protect = () => {
    if (workload) return void oracle.held.add(workload);
    oracle.paused = true;
    oracle.fleet.cancelApprovals();
  };
  oracle.fleet.awaitLedger(workload ? 'a hold' : 'a pause', isIn, () => era === oracle.era, protect);
}

type Action = NodeCommand['action'];

/** Tells the oracle what the operator means by a command. Undefined if the report shows nothing to approve. */
function meant(world: World, action: Action, workload: Workload, leaks: readonly Leak[]): NodeCommand | undefined {
  const { oracle } = world;
  const owner = { source: 'nomad', id: workload.id };
  if (action === 'release' || action === 'resume') oracle.era++;
  if (action === 'release') oracle.held.delete(workload);
  if (action === 'resume') Object.assign(oracle, { paused: false, unanswered: false });
  if (action === 'pause' || action === 'resume') return { action };
  if (action !== 'approve') return { action, owner };
  const leak = leaks.find(({ spec }) => spec.owner.id === workload.id);
  if (!leak) return undefined;
  const { reason: verdict, releases = [], firstSeen } = leak.status;
  oracle.approved.add(workload);
  if (releases.includes('FleetBrake')) oracle.fleet.approvedPastBrake.add(workload);
  return { action, owner, shown: { verdict, releases, firstSeen } };
}

/** As `allocgc ACTION --fleet` does on the Nomad store: it reads the node's report, and adds to the node's list. */
export async function send(world: World, action: Action, workload = world.node.workloads[0]): Promise<void> {
  const store = operatorOf(world);
  const [node] = await store.readNodes();
  const command = node && meant(world, action, workload, node.leaks);
  if (!command) return;
  const origin = originOf(world);
  const idOf = () => listOf(world).find(({ reason }) => reason === origin.reason)?.id;
  if (action === 'hold' || action === 'pause') awaitStop(world, idOf, command.owner && workload);
  await store.send(node, [command], origin).catch(mayLoseReply);
}

export const cutOff = (world: World, ms: number) =>
  world.during(ms, () => (world.storeDown++, () => world.storeDown--));

/** Nothing is proved by a step that would not have come anyway, so many events begin with a leak. */
const afterLeak =
  (afterMs: number, play: (world: World, leak: Workload, event: Event) => unknown): Play =>
  (world, event) => {
    const leak = makeLeak(world);
    if (!leak) return false;
    world.wake();
    const then = () => void play(world, leak, event);
    return afterMs === 0 ? then() : world.time.after(afterMs, then);
  };

const switchOf = ({ flag }: Event): SwitchName => (flag ? 'pause' : 'brake');

export function deleteControl(world: World): void {
  world.disturb();
  world.variables.purge(PATHS.control);
  for (const object of world.api.all('fleetcontrols')) world.api.delete('fleetcontrols', object);
}

/** The fleet's pause and brake, on either store. */
const FLEET_EVENTS: Events = {
  'fleet pause': [1, (world) => void turnOn(world, 'pause')],
  'fleet brake': [2, (world) => void turnOn(world, 'brake')],
  'fleet resume': [1, (world) => void resumeFleet(world)],
  'fleet pause or brake while a step is in flight': [
    1,
    afterLeak(0, (world, _, event) => {
      const meanwhile = () => world.time.after(100, () => void turnOn(world, switchOf(event)));
      world.traps.push({ point: 'before effect', skip: event.pick % 2, does: 'stall', meanwhile });
    }),
  ],
};

const FLEET_FAULTS: Events = {
  'store unreachable': [1, (world, { ms }) => cutOff(world, ms)],
  "the fleet's control deleted": [1, deleteControl],
  'restart with the store down, after a fleet pause or brake': [
    1,
    afterLeak(0, async (world, _, event) => {
      await turnOn(world, switchOf(event));
      world.time.after(3000, () => {
        cutOff(world, 30_000 + event.ms);
        if (world.agent) world.crashed(world.agent.program);
      });
    }),
  ],
};

const onRemains =
  (action: Action): Play =>
  (world, event) => {
    const { node } = world;
    const workload = among(
      node.workloads.filter((one) => !one.foreign && node.remainsOf(one).length > 0),
      event,
    );
    return workload ? void send(world, action, workload) : false;
  };

/** A command that allows a removal, and the one that an operator gives later to prevent it. */
const PAIRS = [
  ['release', 'hold'],
  ['resume', 'pause'],
  ['approve', 'pause'],
] as const;

/** After a pause that has ended, only an approval that it did not cancel could skip the grace. */
function endPause(world: World, first: Action): void {
  if (first === 'approve') world.time.after(1000, () => void send(world, 'resume'));
}

const SENT_EVENTS: Events = {
  'approval sent': [2, afterLeak(3000, (world, leak) => send(world, 'approve', leak))],
  'hold sent': [2, onRemains('hold')],
  'release sent': [1, onRemains('release')],
  'pause sent': [1, (world) => void send(world, 'pause')],
  'resume sent': [1, (world) => void send(world, 'resume')],
};

const VARIABLE_FAULTS: Events = {
  'approval, release or resume that arrives after a hold or pause on the node': [
    2,
    afterLeak(3000, async (world, leak, event) => {
      const [first, second] = among(PAIRS, event)!;
      cutOff(world, 2000);
      await send(world, first, leak);
      if (second === 'pause') await pauseNode(world);
      else if (world.node.remainsOf(leak).length > 0) await holdOwner(world, leak);
      endPause(world, first);
    }),
  ],
  'approval, release or resume that a snapshot brings back': [
    2,
    afterLeak(3000, async (world, leak, event) => {
      const [first, second] = among(PAIRS, event)!;
      cutOff(world, 100);
      await send(world, first, leak);
      const snapshot = world.variables.snapshot();
      world.variables.purge(COMMANDS);
      if (world.node.remainsOf(leak).length > 0) await send(world, second, leak);
      world.during(4000, () => () => {
        world.variables.restore(snapshot);
        if (world.agent) world.crashed(world.agent.program);
      });
    }),
  ],
  'restored variables': [
    2,
    (world, { ms }) => {
      const snapshot = world.variables.snapshot();
      world.during(ms, () => () => world.variables.restore(snapshot));
    },
  ],
  'lost reply of a write': [1, (world) => (world.disturb(), world.variables.repliesToLose++)],
  'variable deleted': [1, (world, { flag }) => (world.disturb(), world.variables.purge(flag ? COMMANDS : REPORT))],
  'malformed control': [
    1,
    (world, event) => {
      const at = now(world);
      world.oracle.fleet.overwrites++;
      world.oracle.fleet.turnedOn('pause', (setting) => setting.at === at);
      world.variables.put(PATHS.control, among(GARBAGE, event)!);
    },
  ],
  'malformed commands': [
    1,
    (world, event) => {
      world.oracle.fleet.overwrites++;
      const { index } = world.variables.put(COMMANDS, among(GARBAGE, event)!);
      awaitStop(world, () => `unreadable-${index}`);
    },
  ],
  'forged report, and an approval of what it shows': [
    1,
    afterLeak(3000, (world, leak, event) => {
      const [victim, items] = [among(world.node.workloads, event)!, world.variables.get(REPORT)?.items];
      const forged = items?.leaks && event.flag ? { ...items, leaks: items.leaks.replaceAll(leak.id, victim.id) } : {};
      world.variables.put(REPORT, { version: '1', ...forged });
      return send(world, 'approve', victim);
    }),
  ],
};

const onNomadStore = (events: Events): Events =>
  Object.fromEntries(
    Object.entries(events).map(([kind, [weight, play]]) => [
      kind,
      [weight, (world, ...rest) => (world.settings.reports === 'nomad' ? play(world, ...rest) : false)],
    ]),
  );

export const FLEET = {
  events: { ...FLEET_EVENTS, ...onNomadStore(SENT_EVENTS) },
  faults: { ...FLEET_FAULTS, ...onNomadStore(VARIABLE_FAULTS) },
};

/** The Nomad store keeps a node's state under its Nomad node ID. */
export const fleetEventsOf = (scheduler: string): Events =>
  scheduler === 'nomad' ? { ...FLEET.events, ...FLEET.faults } : { ...FLEET_EVENTS, ...FLEET_FAULTS };

/** The store that a history's agent reports to, if its events need one. */
export function storeFor(scheduler: string, seed: number, kinds: string[]): World['settings']['reports'] {
  const needsObjects = kinds.some((kind) => kind.includes('object'));
  const needsVariables = kinds.some((kind) => kind in SENT_EVENTS || kind in VARIABLE_FAULTS);
  if (needsObjects !== needsVariables) return needsObjects ? 'kubernetes' : 'nomad';
  if (!needsObjects && !kinds.some((kind) => kind in FLEET_EVENTS || kind in FLEET_FAULTS)) return undefined;
  return scheduler === 'nomad' && seed % 2 === 0 ? 'nomad' : 'kubernetes';
}

/** Resumes the fleet, and waits until the ledger has taken in that and every other command. */
export async function settleFleet(world: World, mostMs: number): Promise<void> {
  if (!world.settings.reports) return;
  await resumeFleet(world);
  const resumed = `command ${serial}`;
  const isTaken = () => {
    if (world.disk.ledger === undefined || world.disk.ledger === DAMAGED) return false;
    const ledger: Ledger = JSON.parse(world.disk.ledger);
    const isOff = ledger.fleet?.pause?.reason === resumed && !isFleetBraked(ledger);
    return isOff && listOf(world).every(({ id }) => ledger.taken?.includes(id));
  };
  if (!(await world.time.run(mostMs, isTaken))) world.oracle.fail('never took in what the store has for it');
}
