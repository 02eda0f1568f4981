// Kubernetes keeps no user's name on an object. It keeps the name that each writer gives itself, field by field.
import type { Origin } from '../../model/fleet.ts';
import { printable } from '../../model/text.ts';
import type { FieldSet, FleetObject, Stored } from './api.ts';

const PREFIX = 'allocgc:';

/** The server takes 128 printable bytes. */
export const managerFor = ({ by = '' }: Origin): string =>
  PREFIX +
  printable(by)
    .replace(/[^ -~]/g, '?')
    .slice(0, 128 - PREFIX.length);

/** Who last wrote this field of the spec: the operator that allocgc named, or a program such as `kubectl-patch`. */
export function writerOf({ metadata }: Stored<FleetObject>, ...path: string[]): Origin & { readonly isOurs: boolean } {
  const fieldIn = (all?: FieldSet): FieldSet | undefined =>
    ['spec', ...path].reduce((fields, name) => fields?.[`f:${name}`], all);
  const { manager, time } = metadata.managedFields?.findLast(({ fieldsV1 }) => fieldIn(fieldsV1)) ?? {};
  const isOurs = manager?.startsWith(PREFIX) === true;
  return { by: isOurs ? manager.slice(PREFIX.length) || undefined : manager, at: time, isOurs };
}
