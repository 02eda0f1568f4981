import { createHash } from 'node:crypto';
import type { KubeClient } from '../source/kubernetes/client.ts';
import type { Leak } from '../report/objects.ts';
import { ask, type Stored } from './collection.ts';
import type { Change } from './mirror.ts';

interface Happening {
  readonly reason: string;
  readonly type: 'Normal' | 'Warning';
  readonly message: string;
}

const isSo = ({ status }: Stored<Leak>, type: string): boolean =>
  status?.conditions?.some((one) => one.type === type && one.status === 'True') ?? false;

function* happenings({ before, after, replaced }: Change<Leak>): Generator<Happening> {
  const { phase, reason = '', message = '', brief } = after.status ?? {};
  const began = (type: string): boolean => isSo(after, type) && !isSo(before, type);
  if (replaced?.spec.approved && !after.status?.approved) {
    yield { reason: 'ApprovalLapsed', type: 'Warning', message: `the approval does not cover it as it is: ${message}` };
  }
  if (began('Confirmed')) yield { reason: 'Confirmed', type: 'Normal', message: `confirmed as a leak: ${reason}` };
  if (phase === 'Failed' && before.status?.phase !== 'Failed') yield { reason: 'Failed', type: 'Warning', message };
  if (began('Collected')) yield { reason: 'Collected', type: 'Normal', message: `removed ${brief?.resources ?? ''}` };
}

/** Events about cluster-scoped objects live in `default`. Their names repeat, so that an undone edit adds none. */
export async function recordEvents(client: KubeClient, change: Change<Leak>, now: string): Promise<void> {
  const { apiVersion, kind, metadata, spec, status } = change.after;
  const { name, uid } = metadata;
  for (const happening of happenings(change)) {
    const occasion = [uid, happening.reason, status?.conditions?.[0]?.lastTransitionTime].join();
    const body = {
      metadata: { name: `${name}.${createHash('sha256').update(occasion).digest('hex').slice(0, 12)}` },
      involvedObject: { apiVersion, kind, name, uid },
      source: { component: 'allocgc', host: spec.node },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
      ...happening,
    };
    await ask(client, 'record an event', '/api/v1/namespaces/default/events', { method: 'POST', body });
  }
}
