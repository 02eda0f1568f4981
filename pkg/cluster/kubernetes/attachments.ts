// The collector of VolumeAttachments. It only ever deletes one, so that its driver detaches the volume. The finalizer
// is the driver's proof of that, and nothing here can edit it.
import { eachOf } from '../../collector/batch.ts';
import type { Term } from '../../fleet/election.ts';
import { type Clock, pause } from '../../model/clock.ts';
import type { Collector } from '../../model/collector.ts';
import { type Attachment, BEING_DELETED } from '../../model/kinds/records.ts';
import { clip } from '../../model/text.ts';
import { isAbsent } from '../../source/kubernetes/api.ts';
import type { KubeClient } from '../../source/kubernetes/client.ts';
import { listAttachments, nodeNames, readNode, type VolumeAttachment } from './objects.ts';
import { ObjectReader, refusal } from './reader.ts';

/** A cloud takes this long to detach a disk. It is less than the step's deadline. */
const DETACH_MS = 45_000;
const LOOK_MS = 3000;
/** After a slower answer that the Node is absent, it may be back. */
const FRESH_MS = 2000;
const RIGHT = 'delete on volumeattachments. In the chart, set controller.deleteVolumeAttachments=true';

export type Access = Pick<KubeClient, 'read' | 'write'>;

/** Why one that has a deletionTimestamp still exists. */
export function whyNotDetached({ spec, status }: VolumeAttachment): string {
  const error = status?.detachError?.message;
  return error
    ? `${spec.attacher} fails to detach it: ${clip(error, 400)}`
    : `${spec.attacher} has not detached it yet, and reports no error. Check that its controller runs`;
}

function resourceOf(one: VolumeAttachment, nodes: ReadonlySet<string>): Attachment {
  const { uid, name, deletionTimestamp } = one.metadata;
  const { nodeName: node, source } = one.spec;
  const volume = source.persistentVolumeName ?? 'an inline volume';
  return {
    kind: 'volume-attachment',
    id: name,
    detail: `${volume} on ${node}${deletionTimestamp ? BEING_DELETED : ''}`,
    step: 'detach',
    uid,
    volume,
    node,
    isNodeListed: nodes.has(node),
    waitsFor: deletionTimestamp ? whyNotDetached(one) : undefined,
  };
}

/** With a `term`, nothing is deleted once that has ended. */
export function attachmentCollector(access: Access, clock: Clock, term?: Term): Collector<Attachment> {
  async function requestDeletion({ id: name, uid, node }: Attachment, signal: AbortSignal): Promise<void> {
    const askedAt = clock.monotonic();
    // Safety rule 1: a kubelet that comes back creates its Node again, and then uses the volume.
    if (await readNode(new ObjectReader(access, signal), node)) throw new Error(`the node ${node} exists again`);
    if (clock.monotonic() - askedAt > FRESH_MS) throw new Error(`the lookup of the node ${node} took too long`);
    signal.throwIfAborted();
    term?.check();
    // Safety rule 8: the same volume on a node of the same name gets an attachment of the same name.
    const body = { preconditions: { uid } };
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- the library's models are plain data
    const answer = await access.write(({ storage }) => storage.deleteVolumeAttachment({ name, body }), {
      signal: term ? AbortSignal.any([signal, term.signal]) : signal,
    });
    const isGone = answer.status === 409 || isAbsent(answer);
    if (answer.status >= 300 && !isGone) throw refusal(answer, `delete the VolumeAttachment ${name}`, RIGHT);
  }

  async function awaitDetach({ id, uid }: Attachment, signal: AbortSignal, until: number): Promise<void> {
    for (;;) {
      const left = (await listAttachments(new ObjectReader(access, signal), id)).find(
        (one) => one.metadata.uid === uid,
      );
      if (!left) return;
      if (left.status?.detachError ?? clock.monotonic() >= until) throw new Error('it is deleted, but not detached');
      await pause(clock, LOOK_MS);
      signal.throwIfAborted();
    }
  }

  return {
    name: 'VolumeAttachments',
    kinds: ['volume-attachment'],
    async list({ signal }) {
      const reader = new ObjectReader(access, signal);
      const all = await listAttachments(reader);
      const nodes = all.length > 0 ? await nodeNames(reader) : new Set<string>();
      return all.map((one) => resourceOf(one, nodes));
    },
    remove(batch, { signal }) {
      const until = clock.monotonic() + DETACH_MS;
      const requests = eachOf(batch, signal, (one) => (one.waitsFor ? undefined : requestDeletion(one, signal)));
      return batch.map(async (one, i) => {
        await requests[i];
        await awaitDetach(one, signal, until);
      });
    },
  };
}
