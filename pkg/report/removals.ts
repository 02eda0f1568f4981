import type { ResourceRef } from '../model/kinds/common.ts';
import { isOpenLeak, type Ledger, notableOwners, type Status } from '../model/ledger.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import { resourceKey } from '../model/resource.ts';

/** A removal of our own is in the ledger long before this. One that never gets there did not take effect. */
const OWN_FOR_MS = 10 * 60_000;

/** Every removal that the ledger records, under a key that stays the same when its leak becomes Collected. */
function recordedIn({ owners, collected }: Ledger): Map<string, ResourceRef> {
  const keyed = (owner: Owner, status?: Status, removed: readonly ResourceRef[] = []): [string, ResourceRef][] =>
    removed.map((resource) => [`${ownerKey(owner)} ${status?.firstSeen ?? ''} ${resourceKey(resource)}`, resource]);
  return new Map([
    ...Object.values(notableOwners({ owners })).flatMap(({ owner, wait, statuses }) =>
      keyed(owner, statuses.find(isOpenLeak), wait?.progress?.removed),
    ),
    ...collected.flatMap(({ owner, status }) => keyed(owner, status, status.resources)),
  ]);
}

/** Finds in the ledger what another process has removed, such as a `sweep` beside the agent. */
export class OthersRemovals {
  readonly #own = new Map<string, number>();
  #known: ReadonlyMap<string, ResourceRef> | undefined;

  /** This process has removed it, and has counted it already. */
  exclude(resource: ResourceRef, nowMs: number): void {
    this.#own.set(resourceKey(resource), nowMs);
  }

  /** Those that are new since the last call. The first call finds none: they are older than this process. */
  newIn(ledger: Ledger, nowMs: number): ResourceRef[] {
    const recorded = recordedIn(ledger);
    const known = this.#known ?? recorded;
    this.#known = recorded;
    const fresh = [...recorded].flatMap(([key, resource]) => (known.has(key) ? [] : [resource]));
    const others = fresh.filter((resource) => !this.#own.delete(resourceKey(resource)));
    for (const [key, at] of this.#own) if (nowMs - at > OWN_FOR_MS) this.#own.delete(key);
    return others;
  }
}
