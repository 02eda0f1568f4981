// The cluster-wide objects that the controller and `explain` both read.
import { z } from 'zod';
import { timestamp } from '../../source/kubernetes/api.ts';
import { metadata, METADATA_ONLY, type ObjectReader } from './reader.ts';

const attachment = z.object({
  metadata,
  spec: z.object({
    attacher: z.string(),
    nodeName: z.string(),
    source: z.object({ persistentVolumeName: z.string().optional() }),
  }),
  status: z
    .object({
      attached: z.boolean().optional(),
      attachError: z.object({ message: z.string().optional() }).nullish(),
      detachError: z.object({ message: z.string().optional() }).nullish(),
    })
    .nullish(),
});

export const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: timestamp.nullish(),
});

const anyObject = z.object({ metadata });
const node = z.object({ metadata, status: z.object({ conditions: z.array(condition).nullish() }).nullish() });

export type VolumeAttachment = z.infer<typeof attachment>;
export type ClusterNode = z.infer<typeof node>;

/** @param name asks for that one alone, which takes no other right than the whole list */
export const listAttachments = (reader: ObjectReader, name?: string): Promise<VolumeAttachment[]> =>
  reader.all(attachment, { what: 'VolumeAttachments', right: 'list on volumeattachments' }, ({ storage }) =>
    storage.listVolumeAttachment({ fieldSelector: name && `metadata.name=${name}` }),
  );

/** Undefined when there is no such Node. */
export const readNode = (reader: ObjectReader, name: string): Promise<ClusterNode | undefined> =>
  reader.one(node, { what: `node ${name}`, right: 'get on nodes' }, ({ core }) => core.readNode({ name }));

/** Asks for metadata alone: whole Nodes would be many times the size. */
export async function nodeNames(reader: ObjectReader): Promise<Set<string>> {
  const purpose = { what: 'the nodes', right: 'list on nodes', headers: METADATA_ONLY };
  const all = await reader.all(anyObject, purpose, ({ core }) => core.listNode());
  return new Set(all.map((one) => one.metadata.name));
}

export async function clusterId(reader: ObjectReader): Promise<string> {
  const purpose = { what: 'the namespace kube-system', right: 'get on that namespace' };
  const found = await reader.one(anyObject, purpose, ({ core }) => core.readNamespace({ name: 'kube-system' }));
  if (!found) throw new Error('the API server has no namespace kube-system');
  return found.metadata.uid;
}
