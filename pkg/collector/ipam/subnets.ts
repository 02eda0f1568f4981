import { readdirSync } from 'node:fs';
import { canonicalAddress, inSubnet } from '../../host/address.ts';
import { readSmallFile, readText, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { networksOn } from './ipam.ts';

const MAX_ADDRESS_BYTES = 64;

/** The subnets that the host reaches without a gateway. A bridge keeps its route when its last workload has gone. */
function connectedSubnets(): string[] {
  const table = (name: string): string => unlessAbsent(() => readText(`/proc/self/net/${name}`)) ?? '';
  const bytesOf = (hex: string): number[] => [...Buffer.from(hex, 'hex').reverse()];
  const v4 = [...table('route').matchAll(/^\S+\t(\w{8})\t0{8}\t(?:\S+\t){4}(\w{8})\t/gm)].map(
    ([, start = '', mask = '']) =>
      `${bytesOf(start).join('.')}/${parseInt(mask, 16).toString(2).replaceAll('0', '').length}`,
  );
  const v6 = [...table('ipv6_route').matchAll(/^(\w{32}) (\w\w) \w{32} \w\w 0{32} /gm)].map(
    ([, start = '', length = '']) => `${start.replace(/(.{4})(?!$)/g, '$1:')}/${parseInt(length, 16)}`,
  );
  return [...v4, ...v6].filter((subnet) => !subnet.endsWith('/0'));
}

/** The subnets that host-local has given addresses from. Each pool records its last one, even when it has no lease left. */
export function poolSubnets(host: Host): string[] {
  const given = networksOn(host).flatMap((network) =>
    (unlessAbsent(() => readdirSync(host.at(network))) ?? [])
      .filter((name) => name.startsWith('last_reserved_ip'))
      .map((name) => unlessAbsent(() => readSmallFile(host.at(`${network}/${name}`), MAX_ADDRESS_BYTES)))
      .flatMap((text) => canonicalAddress(text?.trim() ?? '') ?? []),
  );
  return connectedSubnets().filter((subnet) => given.some((address) => inSubnet(address, subnet)));
}
