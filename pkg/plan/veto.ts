import { groupBy } from '../model/group.ts';
import { ownerKey } from '../model/owner.ts';
import { type Resource, resourceKey, usesOf, vetoesOf } from '../model/resource.ts';
import { STEPS } from '../model/step.ts';
import { labelOf, ownerLabel } from '../model/text.ts';
import { nameOfUse, type Use } from '../model/use.ts';
import type { PlanInput } from './types.ts';

interface User {
  readonly name: string;
  readonly uses: readonly Use[];
  /** Absent for what no source claims. */
  readonly owner?: string;
  /** Absent for what has only been asked for. */
  readonly resource?: Resource;
}

export interface Vetoes {
  /** Why a resource must stay, if it must. */
  against(resource: Resource, owner: string): string | undefined;
  isShared(use: Use, owner: string): boolean;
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
  const usersOf = (use: Use): User[] =>
    (index ??= groupBy(allUsers(input), (user) => user.uses.map(nameOfUse))).get(nameOfUse(use)) ?? [];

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
      for (const use of vetoesOf(resource)) {
        const user = usersOf(use).find((candidate) => blocks(candidate, resource, owner));
        if (user) return `${nameOfUse(use)} is in use by ${user.name}`;
      }
      return undefined;
    },
    isShared: (use, owner) => usersOf(use).some((user) => user.owner !== owner),
  };
}

function* allUsers({ answers, resources }: PlanInput): Generator<User> {
  const attributed = new Set<string>();
  for (const { judged, claims } of answers) {
    for (const { by, workload, uses } of claims) yield { name: labelOf(by, workload), uses };
    for (const { owner, resources: owned } of judged) {
      for (const resource of owned) {
        const uses = usesOf(resource);
        if (uses.length === 0 && resource.kind !== 'container') continue;
        for (const key of [resourceKey(resource), ...((resource.kind === 'container' && resource.covers) || [])])
          attributed.add(key);
        yield { name: `the ${resource.kind} of ${ownerLabel(owner)}`, uses, owner: ownerKey(owner), resource };
      }
    }
  }
  for (const resource of resources) {
    const uses = usesOf(resource);
    if (uses.length > 0 && !attributed.has(resourceKey(resource))) {
      yield { name: `${resource.kind} ${resource.id}`, uses, resource };
    }
  }
}
