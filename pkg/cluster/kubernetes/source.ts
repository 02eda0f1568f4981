import { eachOf } from '../../collector/batch.ts';
import type { Term } from '../../fleet/election.ts';
import type { Clock } from '../../model/clock.ts';
import type { Attachment } from '../../model/kinds/records.ts';
import { isUuid, type OwnerOnHost } from '../../model/owner.ts';
import type { JudgedOwner, Source } from '../../model/source.ts';
import type { Unwanted } from '../../model/verdict.ts';
import { keep } from '../../source/verdicts.ts';
import { type Access, attachmentCollector } from './attachments.ts';
import { clusterId, readNode } from './objects.ts';
import { ObjectReader } from './reader.ts';

export const KUBERNETES = 'kubernetes';
/** It keeps an attachment in view when its node comes back. Otherwise it would look as if it had been removed. */
const STRANDED = { version: 1 };

interface Attached extends OwnerOnHost {
  readonly resources: readonly [Attachment];
}

function stranded({ volume, node, waitsFor }: Attachment): Unwanted {
  const outlook = waitsFor
    ? `Its VolumeAttachment is being deleted, and ${waitsFor}. Leave its finalizer in place`
    : 'Kubernetes usually detaches it within 6 min. The machine may still write to it, and only its provider can show that it is off';
  return {
    is: 'unwanted',
    reason: 'StrandedAttachment',
    message: `${volume} is still attached to the deleted node ${node}. ${outlook}`,
    noun: 'VolumeAttachment',
    evidence: [`a lookup of the node ${node} returned 404`],
    final: false,
    spare: [],
    holds: [],
    basis: node,
  };
}

/** VolumeAttachments of deleted nodes. Each is a finding until an operator approves it. */
export function strandedAttachments(access: Access, clock: Clock, term?: Term): Source<Attached> {
  const collector = attachmentCollector(access, clock, term);
  return {
    name: KUBERNETES,
    needs: [collector],
    isId: isUuid,
    attribute: (host, memos) =>
      host
        .of(collector)
        .filter(({ uid, isNodeListed }) => !isNodeListed || memos.has(uid))
        .map((one) => ({ owner: { source: KUBERNETES, id: one.uid, name: one.id }, resources: [one], occupants: [] })),
    async judge(owners, { signal }) {
      const reader = new ObjectReader(access, signal);
      const id = await clusterId(reader);
      const names = [...new Set(owners.map(({ resources: [{ node }] }) => node))];
      const found = await Promise.all(eachOf(names, signal, (name) => readNode(reader, name)));
      const absent = new Set(names.filter((_, i) => !found[i]));
      const judged = owners.map((one): JudgedOwner => {
        const [attachment] = one.resources;
        if (absent.has(attachment.node)) return { ...one, verdict: stranded(attachment), memo: STRANDED };
        return { ...one, verdict: keep({ reason: 'Wanted', message: 'its node exists' }) };
      });
      return { judged, claims: [], cluster: { id: `cluster ${id}`, knowsNode: true } };
    },
  };
}
