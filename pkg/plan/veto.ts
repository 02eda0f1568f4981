import { groupBy } from '../model/group.ts';
import { ownerKey } from '../model/owner.ts';
import { type Resource, resourceKey, STEPS } from '../model/resource.ts';
import type { PlanInput } from './types.ts';

interface User {
  readonly name: string;
  readonly uses: readonly string[];
  /** Absent for what no source claims. */
  readonly owner?: string;
  /** Absent for what has only been asked for. */
  readonly resource?: Resource;
}

export interface Vetoes {
  /** Why a resource must stay, if it must. */
  against(resource: Resource, owner: string): string | undefined;
  isShared(use: string, owner: string): boolean;
}

/**
 * Safety rule 3, across the whole host.
 * @param removable whether this process may remove a resource at all
 * @param due the dead owners whose teardown is due, by key, each with the kinds that it would take
 */
export function findVetoes(
  input: PlanInput,
  removable: (resource: Resource) => boolean,
  due: ReadonlyMap<string, ReadonlySet<string>>,
): Vetoes {
  let index: Map<string, User[]> | undefined;
  const usersOf = (use: string): User[] => (index ??= groupBy(allUsers(input), (user) => user.uses)).get(use) ?? [];

  const blocks = (user: User, resource: Resource, owner: string): boolean => {
    if (!user.resource || user.owner === undefined) return true;
    // Its own namespace must go before its lease does, or the address would be handed out twice.
    if (user.owner === owner) {
      return !removable(user.resource) && STEPS.indexOf(user.resource.step) < STEPS.indexOf(resource.step);
    }
    // Two dead leases on one address would otherwise protect each other for ever.
    return !(user.resource.step === resource.step && due.get(user.owner)?.has(user.resource.kind));
  };

  return {
    against(resource, owner) {
      for (const use of resource.vetoedBy ?? []) {
        const user = usersOf(use).find((candidate) => blocks(candidate, resource, owner));
        if (user) return `${use} is in use by ${user.name}`;
      }
      return undefined;
    },
    isShared: (use, owner) => usersOf(use).some((user) => user.owner !== owner),
  };
}

function* allUsers({ answers, resources }: PlanInput): Generator<User> {
  const attributed = new Set<string>();
  for (const { judged, claims } of answers) {
    for (const { by, uses } of claims) yield { name: by, uses };
    for (const { owner, resources: owned } of judged) {
      for (const resource of owned) {
        if (!resource.uses) continue;
        for (const key of [resourceKey(resource), ...(resource.covers ?? [])]) attributed.add(key);
        yield { name: `the ${resource.kind} of ${owner.id}`, uses: resource.uses, owner: ownerKey(owner), resource };
      }
    }
  }
  for (const resource of resources) {
    if (resource.uses && !attributed.has(resourceKey(resource))) {
      yield { name: `${resource.kind} ${resource.id}`, uses: resource.uses, resource };
    }
  }
}
