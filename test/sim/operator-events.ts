import type { Ledger } from '../../pkg/model/ledger.ts';
import { amendLedger, paused, resumed, withHold, withOwners } from '../../pkg/reconcile/operator-commands.ts';
import type { ApiObject } from './api-server.ts';
import { among, type Events, type Play } from './event.ts';
import { DAMAGED } from './oracle.ts';
import { Program } from './program.ts';
import type { Workload } from './workload.ts';
import type { World } from './world.ts';

/** The oracle drops a protection before the ledger does, and takes one on only once the ledger has it. */
export function operatorSays(world: World, amend: (ledger: Ledger) => Ledger, protect?: () => void): Promise<boolean> {
  let era = -1;
  const typedAt = world.time.now;
  const amending = amendLedger(new Program(world).machine, (ledger) => {
    era = ++world.oracle.era;
    return amend(ledger);
  });
  const returned = () => {
    const tookMs = world.time.now - Math.max(typedAt, world.host.diskStalledUntil);
    if (tookMs >= 1000) world.oracle.fail(`an operator's command waited for ${tookMs} ms`);
    if (era === world.oracle.era) protect?.();
    return true;
  };
  return amending.then(returned, () => false);
}

export const pauseNode = (world: World) =>
  operatorSays(world, paused, () => {
    for (const { oracle } of world.worlds) {
      oracle.paused = true;
      oracle.fleet.cancelApprovals();
    }
  });

export const holdOwner = (world: World, workload: Workload) =>
  operatorSays(
    world,
    (ledger) => withHold(withOwners(ledger, [{ source: world.scheduler.name, id: workload.id }]), [workload.id], true),
    () => world.oracle.held.add(workload),
  );

/** The client forgets a running workload that the servers stop. */
export function makeLeak({ client, servers, node }: World): Workload | undefined {
  const leak = node.workloads.find((one) => one.supervised && !one.stopping && !one.ended && !one.job.plugin);
  if (!leak || !client.pid) return undefined;
  client.kill();
  servers.update(leak, { desired: 'stop' });
  client.start(false);
  return leak;
}

/** A workload leaks, a call of its teardown is slow or hangs, and the operator steps in meanwhile. */
const commandDuringStep: Play = (world, { pick, flag }) => {
  makeLeak(world);
  const command = () => {
    world.reach('event', `${flag ? 'pause' : 'hold'} while a step is in flight`);
    const owner = world.disk.audit.at(-1)?.owner.id;
    const workload = world.node.workloads.find(({ id }) => id === owner);
    if (flag) void pauseNode(world);
    else if (workload && world.node.remainsOf(workload).length > 0) void holdOwner(world, workload);
  };
  const meanwhile = () => world.time.after(100, command);
  world.traps.push({ point: 'before effect', skip: pick % 4, does: pick % 3 ? 'stall' : 'hang', meanwhile });
};

export const resumeAll = (world: World) => (ledger: Ledger) => {
  for (const { oracle } of world.worlds) Object.assign(oracle, { paused: false, unanswered: false }).held.clear();
  for (const { oracle } of world.worlds.slice(1)) oracle.era++;
  for (const leak of world.api.all('leaks')) if (leak.spec.hold) world.api.say('leaks', leak, { hold: false });
  const ids = Object.values(ledger.owners).map(({ owner }) => owner.id);
  return resumed(withHold(ledger, ids, false));
};

/** An operator's act on a Leak object, in a history whose agent reports. */
const onObject =
  (play: (world: World, leak: ApiObject, workload: Workload) => unknown): Play =>
  (world, event) => {
    const leak = among(world.api.all('leaks'), event);
    const workload = world.node.workloads.find(({ id }) => id === leak?.spec.owner.id);
    return workload ? play(world, leak!, workload) : false;
  };

/** It protects from when the object shows it in force. */
function holdOnObject({ api, oracle }: World, leak: ApiObject, workload: Workload): void {
  const { era } = oracle;
  api.say('leaks', leak, { hold: true });
  api.onWrite = ({ metadata, spec, status }) => {
    const inForce = spec?.hold && status?.hold && status.observedGeneration === metadata.generation;
    if (inForce && metadata.uid === leak.metadata.uid && era === oracle.era) oracle.held.add(workload);
  };
}

function approveOnObject(world: World, leak: ApiObject, workload: Workload): void {
  world.oracle.approved.add(workload);
  if (leak.status?.releases?.includes('FleetBrake')) world.oracle.fleet.approvedPastBrake.add(workload);
  world.api.say('leaks', leak, { approved: true });
  // The agent hears of it only when the partition has ended and its watch is tried again.
  if (world.partitioned + world.storeDown > 0) world.during(2 * 60_000, () => () => undefined);
}

export const OPERATOR_EVENTS: Events = {
  'sweep naming an owner': [
    2,
    (world, event) => void world.sweep(...[among(world.node.workloads, event) ?? []].flat()).catch(() => undefined),
  ],
  hold: [
    2,
    (world, event) => {
      const workload = among(world.node.workloads, event)!;
      void operatorSays(
        world,
        (ledger) => withHold(ledger, [workload.id], true),
        () => world.oracle.held.add(workload),
      );
    },
  ],
  'hold on an object': [3, onObject(holdOnObject)],
  'approval on an object': [3, onObject(approveOnObject)],
  'object deleted': [3, onObject(({ api }, leak) => api.delete('leaks', leak))],
  pause: [1, (world) => void pauseNode(world)],
  'release and resume': [1, (world) => void operatorSays(world, resumeAll(world))],
};

/** What goes wrong with allocgc's own passes, locks and ledger. */
export const LOOP_FAULTS: Events = {
  'sweep beside run': [3, (world) => void world.sweep().catch(() => undefined)],
  "an operator's command during a slow call": [3, commandDuringStep],
  'slow server': [
    3,
    (world, { ms, pick }) =>
      world.during(2 * ms, () => {
        const replyMs = (world.replyMs = 1000 * (1 + (pick % 4)));
        return () => world.replyMs === replyMs && (world.replyMs = 0);
      }),
  ],
  'damaged ledger': [
    1,
    ({ ledgerLock, disk, worlds }) =>
      ledgerLock.take(() => {
        disk.setAside.clear();
        disk.ledger = DAMAGED;
        for (const { oracle } of worlds) oracle.forget();
        ledgerLock.release();
      }),
  ],
};
