// What goes wrong with the controllers, their store and the servers' answers. Each has its weight.
import { among } from '../event.ts';
import type { Replica } from './replica.ts';
import { Restore } from './restore.ts';
import { type Event, hasSeenAll, lasting, onAttachments, onVariables, type Play, type Stage, wanted } from './stage.ts';

/** Mostly strikes the leader; now, or at its next lookup or audit record. */
const onReplica =
  (strike: (stage: Stage, replica: Replica, event: Event) => void): Play =>
  (stage, event) => {
    const { leader, replicas } = stage.cluster;
    const replica = (event.pick % 5 > 0 && leader) || among(replicas, event)!;
    if (event.flag) strike(stage, replica, event);
    else replica.trap = { at: event.pick % 2 ? 'audit' : 'lookup', strike: () => strike(stage, replica, event) };
  };

function restart(stage: Stage, replica: Replica, ms: number): void {
  const { replicas } = stage.cluster;
  lasting(stage, ms, () => () => replicas.includes(replica) && stage.cluster.start(replicas.indexOf(replica)));
}

const partition = (server: 'api' | 'nomad') =>
  onReplica((stage, { cutOff }, { ms }) => lasting(stage, ms, () => (cutOff[server]++, () => cutOff[server]--)));

const distort =
  (name: 'noLeader' | 'filtered' | 'follower'): Play =>
  (stage, { ms }) => {
    const { distortions } = stage.cluster.servers;
    lasting(stage, ms, () => (distortions[name]++, () => distortions[name]--));
  };

/** The leader is cut off while a write of its ledger is on its way. Then the standby has the lock, or nobody has. */
const lateWrite: Play = (stage, { ms, flag }) => {
  const { leader, replicas, store, servers } = stage.cluster;
  const [one] = wanted(stage.cluster);
  if (!leader || !one || store.name !== 'nomad') return false;
  servers.update(one, { status: 'complete', exited: true });
  const delayMs = 35_000 + ms;
  const sent = () => {
    for (const { cutOff } of flag ? replicas : [leader])
      lasting(stage, delayMs + 1000, () => (cutOff.api++, () => cutOff.api--));
  };
  return lasting(stage, 20_000, () => ((leader.lateWrite = { delayMs, sent }), () => (leader.lateWrite = undefined)));
};

export const FAULTS: Record<string, [number, Play]> = {
  crash: [5, onReplica((stage, replica, { ms }) => (replica.crash(), restart(stage, replica, ms)))],
  freeze: [
    6,
    onReplica((stage, replica, { ms }) => lasting(stage, ms / 2, () => (replica.freeze(ms / 2), () => undefined))),
  ],
  SIGTERM: [1, onReplica((stage, replica) => (replica.terminate(), restart(stage, replica, 6000)))],
  'partition from the store': [3, partition('api')],
  'lost reply of a write': [2, onVariables(({ variables }) => variables.repliesToLose++)],
  'write of the ledger that arrives after its term': [2, lateWrite],
  'partition from Nomad': [2, partition('nomad')],
  'clock jump': [1, onReplica((_, replica, { ms, pick }) => (replica.wallSkewMs += (pick % 3 ? 1000 : -1000) * ms))],
  'reports that cannot be listed': [
    2,
    (stage, { ms }) => lasting(stage, ms, () => (stage.cluster.unlistable++, () => stage.cluster.unlistable--)),
  ],
  'no leader': [1, distort('noLeader')],
  'filtered answers': [
    2,
    (stage, event) => (stage.cluster.vanished.length > 0 ? false : distort('filtered')(stage, event)),
  ],
  'Consul down or filtered': [
    2,
    (stage, { ms, flag }) => {
      const [{ distortions }, name] = [stage.cluster.catalog, flag ? 'down' : 'filtered'] as const;
      return lasting(stage, ms, () => (distortions[name]++, () => distortions[name]--));
    },
  ],
  'driver that fails, missing right, or short list of nodes': [
    3,
    onAttachments(({ faults }, event, stage) => {
      const name = among(['driverFails', 'forbidden', 'nodesUnlisted'] as const, event)!;
      return lasting(stage, 2 * event.ms, () => (faults[name]++, () => faults[name]--));
    }),
  ],
  'stale answers': [1, distort('follower')],
  'restored servers': [
    2,
    (stage, { ms }) => {
      const { cluster, backup } = stage;
      const { servers } = cluster;
      const lost = wanted(cluster).filter((one) => !backup.placements.has(one));
      if (!hasSeenAll(stage) || lost.length === 0) return false;
      const restore = (cluster.restore = new Restore(cluster, lost));
      servers.state = backup;
      stage.backup = servers.snapshot();
      cluster.serving.clear();
      cluster.held.clear();
      cluster.vanished = [];
      return lasting(stage, ms, () => () => cluster.change(() => restore.registerAgain()));
    },
  ],
};
