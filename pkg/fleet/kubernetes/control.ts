// The fleet's pause and brake in the FleetControl object.
import { type FleetControl, laterThan, type Switch, type SwitchName } from '../../model/fleet.ts';
import { API_VERSION } from '../../report/api-group.ts';
import type { FleetControlObject } from '../../report/objects.ts';
import { untilNoConflict } from '../refused.ts';
import type { Following } from '../watcher.ts';
import type { ObjectApi, Stored } from './api.ts';
import { Collection } from './collection.ts';
import { managerFor, writerOf } from './managers.ts';

const [kind, name] = ['FleetControl', 'default'] as const;
const FLAGS = { pause: 'paused', brake: 'braked' } as const;
/** The server keeps the time of a field's change in whole seconds. */
const ROUNDING_MS = 1000;

/** An operator may also edit the flag alone, with kubectl. Then the server's own record says who and when. */
function switchIn(object: Stored<FleetControlObject>, which: SwitchName): Switch | undefined {
  const { [FLAGS[which]]: isOn, [which]: noted } = object.spec;
  if (isOn === undefined) return undefined;
  const { by, at = object.metadata.creationTimestamp, isOurs } = writerOf(object, FLAGS[which]);
  const [editedMs, notedMs] = [Date.parse(at) || 0, Date.parse(noted?.at ?? '') || 0];
  // A write that leaves the flag as it is does not become its writer. The note's own time may be from a wrong clock.
  const isNotedSince = editedMs + ROUNDING_MS <= notedMs && (writerOf(object, which, 'at').at ?? '') > at;
  if (noted && (isOurs || isNotedSince)) return { ...noted, isOn, at: new Date(notedMs).toISOString() };
  return { isOn, by, at: new Date(Math.max(editedMs, notedMs)).toISOString() };
}

const controlIn = (object: Stored<FleetControlObject> | undefined): FleetControl =>
  object ? { pause: switchIn(object, 'pause'), brake: switchIn(object, 'brake') } : {};

const read = async (api: ObjectApi, signal?: AbortSignal): Promise<Stored<FleetControlObject> | undefined> =>
  (await api.list<FleetControlObject>({ kind, node: name }, signal)).items[0];

export const readControl = async (api: ObjectApi, signal?: AbortSignal): Promise<FleetControl> =>
  controlIn(await read(api, signal));

export function followControl(api: ObjectApi, following: Following): () => FleetControl | undefined {
  const collection = new Collection<FleetControlObject>(api, { kind, node: name });
  let control: FleetControl | undefined;
  const changed = (trouble?: unknown): void => {
    if (trouble === undefined) control = controlIn(collection.objects.get(name));
    following.changed(trouble);
  };
  void collection.follow({ ...following, changed });
  return () => control;
}

export const setSwitch = (api: ObjectApi, which: SwitchName, to: Switch): Promise<Switch> =>
  untilNoConflict(async () => {
    const object =
      (await read(api)) ??
      (await api.create<FleetControlObject>({ apiVersion: API_VERSION, kind, metadata: { name }, spec: {} }));
    const next = laterThan([switchIn(object, which)], to);
    const { isOn, at, by = null, reason = null } = next;
    const spec = { [FLAGS[which]]: isOn, [which]: { at, by, reason } };
    await api.edit({ kind, name, resourceVersion: object.metadata.resourceVersion, spec, manager: managerFor(to) });
    return next;
  });
