import type { Ledger } from '../../pkg/model/ledger.ts';
import { amendLedger, paused, resumed, withHold } from '../../pkg/reconcile/say.ts';
import type { ApiObject } from './api-server.ts';
import { among, type Events, type Play } from './event.ts';
import { DAMAGED } from './oracle.ts';
import { Program } from './program.ts';
import type { Workload } from './workload.ts';
import type { World } from './world.ts';

/** The oracle drops a protection before the ledger does, and takes one on only once the ledger has it. */
export function operatorSays(world: World, amend: (ledger: Ledger) => Ledger, protect?: () => void): Promise<boolean> {
  let era = -1;
  const amending = amendLedger(new Program(world).machine, (ledger) => {
    era = ++world.oracle.era;
    return amend(ledger);
  });
  return amending.then(
    () => (era === world.oracle.era && protect?.(), true),
    () => false,
  );
}

export const resumeAll = (world: World) => (ledger: Ledger) => {
  Object.assign(world.oracle, { paused: false, unanswered: false }).held.clear();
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
  'approval on an object': [
    3,
    onObject(
      ({ api, oracle }, leak, workload) => (oracle.approved.add(workload), api.say('leaks', leak, { approved: true })),
    ),
  ],
  'object deleted': [3, onObject(({ api }, leak) => api.delete('leaks', leak))],
  pause: [1, (world) => void operatorSays(world, paused, () => (world.oracle.paused = true))],
  'release and resume': [1, (world) => void operatorSays(world, resumeAll(world))],
};

/** What goes wrong with allocgc's own passes, locks and ledger. */
export const LOOP_FAULTS: Events = {
  'sweep beside run': [3, (world) => void world.sweep().catch(() => undefined)],
  'damaged ledger': [
    1,
    ({ hostLock, disk, oracle }) =>
      hostLock.take(() => {
        disk.setAside.clear();
        disk.ledger = DAMAGED;
        oracle.forget();
        hostLock.release();
      }),
  ],
};
