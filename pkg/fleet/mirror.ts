import { isDeepStrictEqual } from 'node:util';
import type { AppliedCommand } from '../model/ledger.ts';
import type { Leak, NodeReport } from '../report/objects.ts';
import { type Collection, isRefusal, type Stored } from './collection.ts';

type Mirrored = Leak | NodeReport;
export type AppliedCommands = Readonly<Record<string, AppliedCommand>>;

/** An operator's fields, in a spec or as the status shows them in force. */
export const commandIn = (fields: {
  approved?: boolean;
  hold?: boolean;
  paused?: boolean;
}): Omit<AppliedCommand, 'uid' | 'generation'> => ({
  approved: fields.approved === true,
  hold: fields.hold ?? fields.paused,
});

export function isApplied({ metadata }: Stored<Mirrored>, applied: AppliedCommands): boolean {
  const last = applied[metadata.name];
  return last?.uid === metadata.uid && last.generation >= metadata.generation;
}

/**
 * Whether a spec that the ledger has heard says something that is not in force: an approval has lapsed, or a hold was
 * changed on the node. An agent may not edit those fields, so it makes the object anew, and they can be set again.
 */
function misleads({ spec }: Stored<Mirrored>, { status }: Mirrored): boolean {
  if ('phase' in status && status.phase === 'Collected') return false;
  const [said, inForce] = [commandIn(spec), commandIn(status)];
  return (said.approved && !inForce.approved) || (said.hold !== undefined && said.hold !== inForce.hold);
}

export interface Change<T extends Mirrored> {
  readonly before: Stored<T>;
  readonly after: Stored<T>;
  /** The object that it was made in place of. */
  readonly replaced?: Stored<T>;
}

/** Brings objects of one kind to what they should be, with no write that changes nothing. */
export class Mirror<T extends Mirrored> {
  readonly #collection: Collection<T>;
  /** What each write of a status asked for. An older CRD drops fields, and that must not look like an edit. */
  readonly #written = new Map<string, { version: string; status: string }>();

  constructor(collection: Collection<T>) {
    this.#collection = collection;
  }

  /** Returns the change of status, if it made one. */
  async converge(wanted: T, applied: AppliedCommands): Promise<Change<T> | undefined> {
    const { name, labels = {} } = wanted.metadata;
    let object = this.#collection.objects.get(name);
    if (object?.metadata.deletionTimestamp) return undefined;
    const replaced = object && isApplied(object, applied) && misleads(object, wanted) ? object : undefined;
    if (replaced) await this.#collection.delete(replaced);
    if (!object || replaced) object = await this.#create(wanted, replaced);

    const present = object.metadata.labels;
    if (Object.entries(labels).some(([key, value]) => present?.[key] !== value)) {
      object = await this.#collection.label(name, labels);
    }
    const answers = isApplied(object, applied);
    // Safety rule 9: until the ledger has taken an approval in, the status stays what the operator approved.
    if (!answers && commandIn(object.spec).approved) return undefined;
    const observedGeneration = answers ? object.metadata.generation : (object.status?.observedGeneration ?? 1);
    const status = JSON.stringify({ ...wanted.status, observedGeneration });
    const unchanged = { version: object.metadata.resourceVersion, status };
    if (isDeepStrictEqual(this.#written.get(name), unchanged)) return undefined;
    if (isDeepStrictEqual(object.status, JSON.parse(status))) return undefined;
    const after = await this.#collection.setStatus(object, JSON.parse(status) as T['status']);
    this.#written.set(name, { version: after.metadata.resourceVersion, status });
    return { before: object, after, replaced };
  }

  /** An object is kept until the ledger has heard it: it may carry a hold for an owner that leaks again. */
  async remove(object: Stored<T>, applied: AppliedCommands): Promise<void> {
    if (object.metadata.deletionTimestamp || (commandIn(object.spec).hold && !isApplied(object, applied))) return;
    await this.#collection.delete(object);
    this.#written.delete(object.metadata.name);
  }

  async #create({ apiVersion, kind, metadata, spec }: T, replaced: Stored<T> | undefined): Promise<Stored<T>> {
    const { labels, annotations } = replaced?.metadata ?? {};
    const carried = { ...metadata, labels: { ...labels, ...metadata.labels }, annotations };
    try {
      return await this.#collection.create({ apiVersion, kind, metadata: carried, spec } as unknown as T);
    } catch (error) {
      if (!isRefusal(error, 409)) throw error;
      // It exists, so it has lost the label that our watch selects by.
      return this.#collection.label(metadata.name, metadata.labels ?? {});
    }
  }
}
