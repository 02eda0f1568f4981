import { groupBy } from '../model/group.ts';
import type { Port } from '../model/kinds/common.ts';
import { hostPortsOf, type Resource } from '../model/resource.ts';
import type { Claim } from '../model/source.ts';

export interface Shadow {
  readonly port: number;
  /** Of the wanted owner that should have the port. */
  readonly claim: Claim;
}

const agree = (a: string | undefined, b: string | undefined): boolean => a === undefined || b === undefined || a === b;

const overlap = (a: Port, b: Port): boolean => agree(a.protocol, b.protocol) && agree(a.address, b.address);

/** Returns a lookup of the ports that some resources take from wanted owners. */
export function shadowFinder(claims: readonly Claim[]): (resources: readonly Resource[]) => Shadow[] {
  const given = groupBy(
    claims.flatMap((claim) => claim.ports.map((port) => ({ claim, port }))),
    ({ port }) => [port.port],
  );
  return (resources) => {
    const shadows = new Map<number, Shadow>();
    for (const held of resources.flatMap(hostPortsOf)) {
      const claim = given.get(held.port)?.find(({ port }) => overlap(port, held))?.claim;
      if (claim) shadows.set(held.port, { port: held.port, claim });
    }
    return [...shadows.values()];
  };
}
