// An operator's commands as edits of a node's objects.
import { isDeepStrictEqual } from 'node:util';
import type { NodeCommand, Origin } from '../../model/fleet.ts';
import { ownerKey } from '../../model/owner.ts';
import { ownerLabel } from '../../model/text.ts';
import type { Leak, NodeReport } from '../../report/objects.ts';
import { Refused, untilNoConflict } from '../refused.ts';
import type { Receipt } from '../store.ts';
import type { NodeObject, ObjectApi, Stored } from './api.ts';
import { managerFor } from './managers.ts';
import type { KubernetesNode } from './nodes.ts';

const SPECS = {
  approve: { approved: true },
  hold: { hold: true },
  release: { hold: false },
  pause: { paused: true },
  resume: { paused: false },
} as const;

/** An owner may have several objects, for its leak and for its findings. */
async function objectsFor(
  api: ObjectApi,
  { key, name }: KubernetesNode,
  command: NodeCommand,
): Promise<Stored<NodeObject>[]> {
  if (!command.owner) {
    const { items } = await api.list<NodeReport>({ kind: 'NodeReport', node: key });
    if (items.length === 0) throw new Refused('not-found', `${name} has no NodeReport, so nothing was changed`);
    return items;
  }
  const { items } = await api.list<Leak>({ kind: 'Leak', node: key });
  const own = items.filter(({ spec }) => ownerKey(spec.owner) === ownerKey(command.owner));
  const what = `${ownerLabel(command.owner)} on ${name}`;
  if (own.length === 0) throw new Refused('not-found', `${what} has no Leak object. Give this command on the node.`);
  if (command.action !== 'approve') return own;
  const shown = own.find(({ status: { reason: verdict, releases, firstSeen } = {} }) =>
    isDeepStrictEqual({ verdict, releases, firstSeen }, command.shown),
  );
  if (!shown) throw new Refused('other', `${what} has just changed, so it was not approved. Look at it again.`);
  return [shown];
}

export async function send(
  api: ObjectApi,
  node: KubernetesNode,
  commands: readonly NodeCommand[],
  origin: Origin,
): Promise<Receipt> {
  const edited: Stored<NodeObject>[] = [];
  for (const command of commands) {
    await untilNoConflict(async () => {
      for (const { kind, metadata } of await objectsFor(api, node, command)) {
        // Safety rule 9: an approval is written only onto the status that was checked.
        const resourceVersion = command.action === 'approve' ? metadata.resourceVersion : undefined;
        const edit = {
          kind,
          name: metadata.name,
          resourceVersion,
          spec: SPECS[command.action],
          manager: managerFor(origin),
        };
        edited.push(await api.edit<NodeObject>(edit));
      }
    });
  }
  // The agent answers in the object's status, or creates the object again.
  return (later) => {
    const { report, leaks } = (later as KubernetesNode).objects;
    return edited.every(({ metadata: { uid, generation } }) => {
      const object = [report, ...leaks].find((one) => one?.metadata.uid === uid);
      return !object || (object.status?.observedGeneration ?? 0) >= generation;
    });
  };
}
