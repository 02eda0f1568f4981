// The fleet as its NodeReport and Leak objects show it.
import type { z } from 'zod';
import { groupBy } from '../../model/group.ts';
import type { Condition, Leak, NodeReport } from '../../report/objects.ts';
import { nodeKey } from '../leak-objects.ts';
import { byName, hidesHolds, type NodeState } from '../node-state.ts';
import { faultIn, leakObject, reportObject } from '../shapes.ts';
import { type Following, inTwo } from '../watcher.ts';
import type { ObjectApi, Stored } from './api.ts';
import { Collection } from './collection.ts';

export interface KubernetesNode extends NodeState {
  readonly objects: { readonly report?: Stored<NodeReport>; readonly leaks: readonly Stored<Leak>[] };
}

export const markOf = ({ status }: Stored<NodeReport>): Condition | undefined =>
  status?.conditions?.find((one) => one.type === 'Stale' && one.status === 'True');

/** A watch brings one object at a time, so each is checked only once. */
function checker<T>(shape: z.ZodType<T>): (object: object) => z.ZodSafeParseResult<T> {
  const results = new WeakMap<object, z.ZodSafeParseResult<T>>();
  return (object) => {
    const result = results.get(object) ?? shape.safeParse(object);
    results.set(object, result);
    return result;
  };
}
const [checkLeak, checkReport] = [checker(leakObject), checker(reportObject)];

function writtenAt({ metadata, status }: Stored<NodeReport>): number {
  const times = metadata.managedFields?.flatMap(({ subresource, time }) => (subresource === 'status' && time) || []);
  return Date.parse(times?.sort().at(-1) ?? status?.heartbeat ?? metadata.creationTimestamp);
}

function factsOf(object: Stored<NodeReport>): Pick<NodeState, 'report' | 'nodeId' | 'beat' | 'writtenAt' | 'stale'> {
  const { metadata, status } = object;
  const beat = `${metadata.uid} ${status?.heartbeat ?? ''}`;
  return {
    report: checkReport(object).data,
    nodeId: status?.nodeId,
    beat,
    writtenAt: writtenAt(object),
    stale: markOf(object),
  };
}

function faultOf({ report, leaks }: KubernetesNode['objects']): string | undefined {
  if (!report) return 'its NodeReport is missing';
  const faults = [[report, checkReport(report)] as const, ...leaks.map((leak) => [leak, checkLeak(leak)] as const)];
  // A Leak has no status for a moment after it is created.
  const [object, { error } = {}] = faults.find(([one, { error }]) => error && (one === report || one.status)) ?? [];
  return object && error && `${object.kind} ${object.metadata.name} is not valid: ${faultIn(error)}`;
}

/** @param earlier the same report before the leaks were listed, since an agent may write between two lists */
function stateOf(key: string, objects: KubernetesNode['objects'], earlier = objects.report): KubernetesNode {
  const { report, leaks: stored } = objects;
  const leaks = stored.flatMap((leak) => checkLeak(leak).data ?? []);
  const reports = [report, earlier].flatMap((one) => one ?? []);
  const all = [...reports, ...stored];
  // An operator's hold counts from the moment it is written. A leak that cannot be read may be held too.
  const holds = stored.filter((leak) => leak.spec.hold === true || !checkLeak(leak).success);
  return {
    key,
    name: all[0]?.spec.node ?? key,
    // Only a controller's objects carry a ledger.
    isController: all.some(({ status }) => status?.ledger !== undefined),
    leaks,
    unreadable: faultOf(objects),
    waiting: {
      pause: reports.some(({ spec, status }) => spec.paused === true || status?.paused === true),
      holds: holds.map(({ spec }) => spec.owner.id),
    },
    hidesHolds: reports.some((one) => hidesHolds(checkReport(one).data, leaks)),
    objects,
    ...(report && factsOf(report)),
  };
}

function statesOf(
  reports: readonly Stored<NodeReport>[],
  leaks: Iterable<Stored<Leak>>,
  earlier = reports,
): KubernetesNode[] {
  const named = (some: typeof reports): Map<string, Stored<NodeReport>> =>
    new Map(some.map((one) => [one.metadata.name, one]));
  const [now, before] = [named(reports), named(earlier)];
  const byNode = groupBy(leaks, ({ spec }) => [nodeKey(spec.node)]);
  return [...new Set([...now.keys(), ...byNode.keys()])]
    .map((key) => stateOf(key, { report: now.get(key), leaks: byNode.get(key) ?? [] }, before.get(key)))
    .sort(byName);
}

export async function readNodes(api: ObjectApi, signal?: AbortSignal): Promise<KubernetesNode[]> {
  const { items: before } = await api.list<NodeReport>({ kind: 'NodeReport' }, signal);
  const { items: leaks } = await api.list<Leak>({ kind: 'Leak' }, signal);
  const { items: after } = await api.list<NodeReport>({ kind: 'NodeReport' }, signal);
  return statesOf(after, leaks, before);
}

export async function readNodesOnce(api: ObjectApi, signal?: AbortSignal): Promise<KubernetesNode[]> {
  const [reports, leaks] = await Promise.all([
    api.list<NodeReport>({ kind: 'NodeReport' }, signal),
    api.list<Leak>({ kind: 'Leak' }, signal),
  ]);
  return statesOf(reports.items, leaks.items);
}

export function followNodes(api: ObjectApi, following: Following): () => KubernetesNode[] | undefined {
  const reports = new Collection<NodeReport>(api, { kind: 'NodeReport' });
  const leaks = new Collection<Leak>(api, { kind: 'Leak' });
  let nodes: KubernetesNode[] | undefined;
  const changed = (trouble?: unknown): void => {
    nodes = undefined;
    following.changed(trouble);
  };
  const [ofReports, ofLeaks] = inTwo({ ...following, changed });
  void reports.follow(ofReports);
  void leaks.follow(ofLeaks);
  return () =>
    reports.listed && leaks.listed
      ? (nodes ??= statesOf([...reports.objects.values()], leaks.objects.values()))
      : undefined;
}
