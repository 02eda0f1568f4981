import { isDeepStrictEqual } from 'node:util';
import type { AppliedCommand } from '../../model/ledger.ts';
import { isApplied as isInLedger } from '../../reconcile/object-commands.ts';
import { isRefusal } from '../refused.ts';
import { Collection } from './collection.ts';
import type { NodeObject, Stored } from './api.ts';

type Fields = Partial<Record<'approved' | 'hold' | 'paused', boolean>>;
type AppliedCommands = Readonly<Record<string, AppliedCommand>>;

/** An operator's fields, in a spec or as the status shows them in force. */
export const commandIn = (fields: Fields): Pick<AppliedCommand, 'approved' | 'hold'> => ({
  approved: fields.approved === true,
  hold: fields.hold ?? fields.paused,
});

const isApplied = ({ metadata }: Stored<NodeObject>, applied: AppliedCommands): boolean =>
  isInLedger({ applied }, metadata);

/**
 * Whether an applied spec shows a command that is not in force: an approval has lapsed, or a hold was changed on the
 * node. An agent may not edit those fields, so it creates the object again, and an operator can then set them again.
 */
function misleads({ spec }: Stored<NodeObject>, { status }: NodeObject): boolean {
  if ('phase' in status && status.phase === 'Collected') return false;
  const [shown, inForce] = [commandIn(spec), commandIn(status)];
  return (shown.approved && !inForce.approved) || (shown.hold !== undefined && shown.hold !== inForce.hold);
}

export interface Change<T extends NodeObject> {
  readonly before: Stored<T>;
  readonly after: Stored<T>;
  /** The object that it replaces. */
  readonly replaced?: Stored<T>;
}

/** Brings objects of one kind to what they should be, with no write that changes nothing. */
export class Mirror<T extends NodeObject> extends Collection<T> {
  /** What each write of a status asked for. An older CRD drops fields, and that must not look like an edit. */
  readonly #written = new Map<string, { version: string; status: string }>();

  /** Returns the change of status, if it made one. */
  async converge(wanted: T, applied: AppliedCommands): Promise<Change<T> | undefined> {
    const { name, labels = {} } = wanted.metadata;
    let object = this.objects.get(name);
    if (object?.metadata.deletionTimestamp) return undefined;
    const replaced = object && isApplied(object, applied) && misleads(object, wanted) ? object : undefined;
    if (replaced) await this.delete(replaced);
    if (!object || replaced) object = this.keep(await this.#create(wanted, replaced));

    const present = object.metadata.labels;
    const lacksLabel = Object.entries(labels).some(([key, value]) => present?.[key] !== value);
    if (lacksLabel) object = this.keep(await this.api.label(wanted));
    const isCurrent = isApplied(object, applied);
    // Safety rule 9: until the ledger has applied an approval, the status stays what the operator approved.
    if (!isCurrent && commandIn(object.spec).approved) return undefined;
    const observedGeneration = isCurrent ? object.metadata.generation : (object.status?.observedGeneration ?? 1);
    const status = JSON.stringify({ ...wanted.status, observedGeneration });
    const unchanged = { version: object.metadata.resourceVersion, status };
    if (isDeepStrictEqual(this.#written.get(name), unchanged)) return undefined;
    if (isDeepStrictEqual(object.status, JSON.parse(status))) return undefined;
    const after = await this.setStatus(object, JSON.parse(status) as Stored<T>['status']);
    this.#written.set(name, { version: after.metadata.resourceVersion, status });
    return { before: object, after, replaced };
  }

  /** An object is kept until the ledger has applied its hold, since that owner may leak again. */
  async remove(object: Stored<T>, applied: AppliedCommands): Promise<void> {
    if (object.metadata.deletionTimestamp || (commandIn(object.spec).hold && !isApplied(object, applied))) return;
    await this.delete(object);
    this.#written.delete(object.metadata.name);
  }

  async #create({ apiVersion, kind, metadata, spec }: T, replaced: Stored<T> | undefined): Promise<Stored<T>> {
    const { labels, annotations } = replaced?.metadata ?? {};
    const carried = { ...metadata, labels: { ...labels, ...metadata.labels }, annotations };
    try {
      return await this.api.create<T>({ apiVersion, kind, metadata: carried, spec } as unknown as T);
    } catch (error) {
      if (!isRefusal(error, 'conflict')) throw error;
      // It exists, so it has lost the label that our watch selects by.
      return this.api.label<T>({ kind, metadata });
    }
  }
}
