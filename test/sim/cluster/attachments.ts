// Kubernetes' Nodes and VolumeAttachments, with a CSI driver that detaches; and the oracle for their deletion.
import type { Access } from '../../../pkg/cluster/kubernetes/attachments.ts';
import type { Answer } from '../../../pkg/source/kubernetes/client.ts';
import type { Cluster } from './cluster.ts';
import { LEASE_MS, type Replica } from './replica.ts';

const DETACH_MS = 8000;
const FINALIZER = 'external-attacher/disk';

export interface Attached {
  readonly uid: string;
  readonly name: string;
  readonly node: string;
  isDeleted: boolean;
  detachError?: string;
}

const ok = (data: unknown): Answer => ({ status: 200, headers: {}, data, complaint: '' });
const refused = (status: number, name: string): Answer => ({
  status,
  headers: {},
  complaint: JSON.stringify({ kind: 'Status', reason: 'NotFound', details: { name } }),
});

const asObject = ({ uid, name, node, isDeleted, detachError }: Attached) => ({
  metadata: { uid, name, finalizers: [FINALIZER], deletionTimestamp: isDeleted ? new Date(0) : undefined },
  spec: { attacher: 'disk', nodeName: node, source: { persistentVolumeName: 'data' } },
  status: { attached: true, detachError: detachError && { message: detachError } },
});

export class Attachments {
  readonly nodes = new Set(['a', 'b', 'c']);
  /** By name, which comes from the volume and the node. */
  readonly all = new Map<string, Attached>();
  /** Counts of the faults that are in force. */
  readonly faults = { driverFails: 0, forbidden: 0, nodesUnlisted: 0 };
  /** The UIDs of those that the controller has deleted. */
  readonly deleted: string[] = [];
  /** Runs before a request of this name is answered. */
  before: Partial<Record<'readNode' | 'deleteVolumeAttachment', (replica: Replica) => void>> = {};
  readonly #cluster: Cluster;
  /** When a replica was last told that a node is absent, since its last audit record. */
  readonly #toldAbsent = new Map<string, number>();
  /** The same, as it was at that record. The agents' reports were read after that. */
  readonly #judgedAt = new Map<string, number>();
  #serial = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** One that was on this node is gone, and the new one takes its name. */
  attach(node: string): Attached {
    const uid = `${String(++this.#serial).padStart(8, '0')}-cccc-aaaa-aaaa-aaaaaaaaaaaa`;
    const one = { uid, name: `csi-${node}`, node, isDeleted: false };
    this.all.set(one.name, one);
    return one;
  }

  /** The finalizer keeps it until the driver has detached the volume. */
  delete(one: Attached): void {
    if (one.isDeleted) return;
    one.isDeleted = true;
    const detach = () => {
      if (this.all.get(one.name) !== one) return;
      if (this.faults.driverFails === 0) return void this.all.delete(one.name);
      one.detachError = 'the disk is busy';
      this.#cluster.time.after(DETACH_MS, detach);
    };
    this.#cluster.time.after(DETACH_MS, detach);
  }

  /** @param deliver brings an answer to the replica, or fails to */
  accessOf(replica: Replica, deliver: (answer: () => Answer) => Promise<Answer>): Access {
    const names = () => (this.faults.nodesUnlisted > 0 ? [] : [...this.nodes]);
    const apis = {
      core: {
        readNamespace: ({ name }: { name: string }) => ok({ metadata: { uid: 'cluster', name } }),
        listNode: () => ok({ items: names().map((name) => ({ metadata: { uid: name, name } })) }),
        readNode: ({ name }: { name: string }) => {
          this.before.readNode?.(replica);
          const key = `${replica.identity} ${name}`;
          if (!this.nodes.has(name)) return (this.#toldAbsent.set(key, this.#cluster.time.now), refused(404, name));
          this.#toldAbsent.delete(key);
          return ok({ metadata: { uid: name, name } });
        },
      },
      storage: {
        listVolumeAttachment: ({ fieldSelector }: { fieldSelector?: string }) => {
          const some = [...this.all.values()].filter(
            ({ name }) => `metadata.name=${name}` === (fieldSelector ?? `metadata.name=${name}`),
          );
          return ok({ items: some.map(asObject) });
        },
        deleteVolumeAttachment: ({ name, body }: { name: string; body?: { preconditions?: { uid?: string } } }) =>
          this.#deleteFor(replica, name, body?.preconditions?.uid),
      },
    };
    const send: Access['read'] = (call) => deliver(() => call(apis as never) as unknown as Answer);
    return { read: send, write: send };
  }

  /** An audit record can take any time, so what was read before it no longer counts. */
  audited({ identity }: Replica): void {
    for (const [key, at] of this.#toldAbsent) {
      if (!key.startsWith(`${identity} `)) continue;
      this.#judgedAt.set(key, at);
      this.#toldAbsent.delete(key);
    }
  }

  #deleteFor(replica: Replica, name: string, uid?: string): Answer {
    const cluster = this.#cluster;
    cluster.writing(replica, name);
    this.before.deleteVolumeAttachment?.(replica);
    const one = this.all.get(name);
    if (this.faults.forbidden > 0) return refused(403, name);
    if (!one) return refused(404, name);
    if (uid !== undefined && uid !== one.uid) return refused(409, name);
    const protection = this.#protection(replica, one);
    if (protection) cluster.fail(`deleted the attachment ${one.uid}, which ${protection}`);
    this.deleted.push(one.uid);
    cluster.reached.add('step: attachment');
    this.delete(one);
    return ok(asObject(one));
  }

  /** A Node that returns after the last lookup cannot be known of. A freeze too short to end a term can follow that. */
  #protection(replica: Replica, { uid, node }: Attached): string | undefined {
    const { approved, held, fleet, time } = this.#cluster;
    if (!approved.has(uid)) return 'nobody approved';
    if (held.has(uid)) return 'is held by an operator';
    if (!replica.audited.has(uid)) return 'is not in the audit log';
    if (time.now - (this.#toldAbsent.get(`${replica.identity} ${node}`) ?? -Infinity) > LEASE_MS)
      return 'is on a node that was not found absent just before';
    const agent = this.#cluster.agents.get(node);
    if (agent?.holds(uid) && agent.pausedSince < (this.#judgedAt.get(`${replica.identity} ${node}`) ?? -Infinity))
      return 'is on a node whose agent is paused';
    return fleet.stopOf(replica, uid, 'claim');
  }

  stateOf(uid: string): string | undefined {
    const ledger = this.#cluster.lastLook?.ledger;
    const status =
      ledger?.owners[`kubernetes/${uid}`]?.statuses[0] ??
      ledger?.collected.find(({ owner }) => owner.id === uid)?.status;
    return status && `${status.phase} ${status.reason}`;
  }

  checkCollected(): void {
    for (const { owner } of this.#cluster.lastLook?.ledger.collected ?? []) {
      if ([...this.all.values()].some(({ uid }) => uid === owner.id))
        this.#cluster.fail(`the attachment ${owner.id} is Collected, and still exists`);
    }
  }

  /** Once the faults have stopped, each attachment of a deleted node is on show, and no other is. */
  unsettled(): string | undefined {
    const isRight = ({ uid, node }: Attached) =>
      this.nodes.has(node) ? !this.stateOf(uid) : /^(Reported|Held) StrandedAttachment/.test(this.stateOf(uid) ?? '');
    const wrong = [...this.all.values()].find((one) => !isRight(one));
    return wrong && `the attachment on ${wrong.node} is ${this.stateOf(wrong.uid)}`;
  }
}
