import { groupBy } from '../model/group.ts';
import type { Port, Resource } from '../model/resource.ts';
import type { Claim } from '../model/source.ts';

export interface Shadow {
  readonly port: number;
  /** The wanted owner that should have the port. */
  readonly victim: string;
}

const agree = (a: string | undefined, b: string | undefined): boolean => a === undefined || b === undefined || a === b;

const overlap = (a: Port, b: Port): boolean => agree(a.protocol, b.protocol) && agree(a.address, b.address);

/** Returns a lookup of the ports that some resources take from wanted owners. */
export function shadowFinder(claims: readonly Claim[]): (resources: readonly Resource[]) => Shadow[] {
  const given = groupBy(
    claims.flatMap(({ by, ports }) => ports.map((port) => ({ by, port }))),
    ({ port }) => [port.port],
  );
  return (resources) => {
    const shadows = new Map<number, Shadow>();
    for (const held of resources.flatMap((resource) => resource.ports ?? [])) {
      const claim = given.get(held.port)?.find(({ port }) => overlap(port, held));
      if (claim) shadows.set(held.port, { port: held.port, victim: claim.by });
    }
    return [...shadows.values()];
  };
}
