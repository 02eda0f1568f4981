import { groupBy } from '../model/group.ts';
import type { Source } from '../model/source.ts';
import { type Attachment, type Get, KubernetesApi } from '../source/kubernetes/api.ts';
import { type Found, reportingSource } from './reported.ts';

/** VolumeAttachments of deleted nodes. Their finalizers guard a disk that the machine may still write to. */
export const strandedAttachments = (get: Get): Source =>
  reportingSource('kubernetes', 'VolumeAttachments', async (signal) => {
    const api = new KubernetesApi(get, signal);
    const attachments = await api.attachments();
    const [id, nodes] = await Promise.all([api.clusterId(), attachments.length > 0 ? api.nodeNames() : new Set()]);
    const found: Found[] = [];
    for (const [node, some] of groupBy(attachments, ({ spec }) => (nodes.has(spec.nodeName) ? [] : [spec.nodeName]))) {
      if (!(await api.node(node))) found.push(...some.map(stranded));
    }
    return { cluster: `cluster ${id}`, found };
  });

function stranded({ metadata: { uid, name }, spec }: Attachment): Found {
  const volume = spec.source.persistentVolumeName ?? 'an inline volume';
  const message = `${volume} is still attached to the deleted node ${spec.nodeName}; \`kubectl describe volumeattachment ${name}\` shows what ${spec.attacher} waits for`;
  return {
    owner: { source: 'kubernetes', id: uid, name },
    resources: [{ kind: 'volume-attachment', id: name, detail: `${volume} on ${spec.nodeName}`, step: 'detach' }],
    occupants: [],
    finding: { reason: 'StrandedAttachment', message },
  };
}
