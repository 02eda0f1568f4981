import { ObjectReader } from '../../../../pkg/cluster/kubernetes/reader.ts';
import type { NodeState } from '../../../../pkg/fleet/node-state.ts';
import type { Diagnosis } from '../../../../pkg/inspect/stuck/diagnosis.ts';
import { Lookups } from '../../../../pkg/inspect/stuck/lookups.ts';
import type { Status } from '../../../../pkg/model/ledger.ts';
import type { Owner } from '../../../../pkg/model/owner.ts';
import type { NodeReport } from '../../../../pkg/report/objects.ts';
import type { Answer } from '../../../../pkg/source/kubernetes/client.ts';
import { nodeOf, NOW } from '../fleet/given.ts';

interface ApiObject {
  metadata: { name: string };
}
type Kind = 'pods' | 'claims' | 'nodes' | 'attachments' | 'classes' | 'events';

/** A number in place of objects is the status with which the server refuses them. */
export type Given = Partial<Record<Kind, ApiObject[] | number>> & { agents?: NodeState[] };

export const ago = (seconds: number) => new Date(NOW - seconds * 1000);
export const named = <T extends object>(name: string, rest: T, metadata = {}) => ({
  metadata: { name, uid: `uid-${name}`, creationTimestamp: ago(600), ...metadata },
  ...rest,
});
export const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
export const DELETED = { deletionTimestamp: ago(570), deletionGracePeriodSeconds: 30 };
export const nodeThatIs = (name: string, status: string) =>
  named(name, { status: { conditions: [{ type: 'Ready', status }] } });
export const podOf = (name: string, spec = {}, status: object = READY, metadata = {}) =>
  named(name, { spec: { nodeName: 'a', ...spec }, status }, metadata);

export function agentOf(
  node: string,
  owner?: Partial<Owner>,
  status?: Partial<Status>,
  says?: Partial<NodeReport['status']>,
): NodeState {
  const state = nodeOf(node, { statuses: status ? [status] : [], says: { sources: ['kubernetes'], ...says } });
  const pod = { source: 'kubernetes', id: 'uid-web', namespace: 'shop', name: 'web', ...owner };
  return { ...state, leaks: state.leaks.map((leak) => ({ ...leak, spec: { ...leak.spec, owner: pod } })) };
}

export function lookupsIn(given: Given): Lookups {
  const all = { nodes: [nodeThatIs('a', 'True')], agents: [agentOf('a')], ...given };
  const answer = (kind: Kind, name?: string): Omit<Answer, 'headers'> => {
    const items = all[kind] ?? [];
    if (typeof items === 'number') return { status: items, complaint: '' };
    const data = name === undefined ? { items } : items.find(({ metadata }) => metadata.name === name);
    return {
      status: data ? 200 : 404,
      data,
      complaint: JSON.stringify({ kind: 'Status', reason: 'NotFound', details: { name } }),
    };
  };
  const of = (kind: Kind) => (request: { name?: string }) => answer(kind, request.name);
  const apis = {
    core: {
      readNamespacedPod: of('pods'),
      listNamespacedPod: of('pods'),
      readNamespacedPersistentVolumeClaim: of('claims'),
      readNode: of('nodes'),
      listNamespacedEvent: of('events'),
    },
    storage: { listVolumeAttachment: of('attachments'), readStorageClass: of('classes') },
  };
  return new Lookups({
    reader: new ObjectReader({ read: async (call) => (await call(apis as never)) as Answer }),
    store: { readNodes: async () => all.agents, readControl: async () => ({}) },
    namespace: 'shop',
    wallMs: NOW,
    kubectl: (words) => `kubectl ${words}`,
    allocgc: (words) => `allocgc ${words}`,
  });
}

/** The reasons, once it is checked that the answer ends in advice, and in none that is reckless. */
export function reasonsOf({ causes, next }: Diagnosis): string[] {
  if (next.length === 0 || /--force|grace-period=0|"finalizers"/.test(next.join()))
    throw new Error(`bad advice: ${next}`);
  return causes.map(({ reason }) => reason);
}
