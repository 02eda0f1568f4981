import { readlinkSync } from 'node:fs';
import { canonicalAddress, inSubnet } from '../../host/address.ts';
import { readText, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { programOf, walkProcesses } from '../../host/processes.ts';
import type { ReadContext, Reader } from '../../model/collector.ts';
import type { CniCache, ZoneSource } from '../../model/kinds/network.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { poolSubnets } from '../ipam/subnets.ts';

const SERVICE = 'org.fedoraproject.FirewallD1';
const ACTIVE_ZONES = ['call', SERVICE, '/org/fedoraproject/FirewallD1', `${SERVICE}.zone`, 'getActiveZones'];
/** Only a finding depends on the answer, so a pass does not wait long for it. */
const ANSWER_MS = 2000;

const isFirewalld = (one: ProcessFacts): boolean =>
  one.container === undefined &&
  programOf(one).includes('python') &&
  unlessAbsent(() => readText(`${one.procDir}/comm`)) === 'firewalld\n' &&
  one.netns === readlinkSync('/proc/self/ns/net');

/** Reads busctl's form of a map of zones to maps of lists, in which each map or list begins with its length. */
export function parseZones(text: string): { zone: string; source: string }[] {
  const [signature, ...words] = text.match(/"(?:[^"\\]|\\.)*"|\S+/g) ?? [];
  if (signature !== 'a{sa{sas}}') throw new Error(`unexpected reply: ${text.slice(0, 120)}`);
  let at = 0;
  const word = (): string => {
    const next = words[at++];
    if (next === undefined) throw new Error('the reply is cut short');
    return next.replace(/^"|"$/g, '');
  };
  const each = <T>(item: () => T[]): T[] => Array.from({ length: Number(word()) }, item).flat();
  return each(() => {
    const zone = word();
    return each(() => {
      const [key, values] = [word(), each(() => [word()])];
      return key === 'sources' ? values.map((source) => ({ zone, source })) : [];
    });
  });
}

/** The single addresses of CNI networks that firewalld has as sources. The firewall plugin adds one for each workload. */
export function firewalldReader(host: Host, caches: Reader<CniCache>): Reader<ZoneSource> {
  const list = async (context: ReadContext): Promise<ZoneSource[]> => {
    if (!context.once(walkProcesses).some(isFirewalld)) return [];
    const results = await caches.list(context);
    const subnets = [...new Set([...results.flatMap((one) => one.subnets ?? []), ...poolSubnets(host)])];
    if (subnets.length === 0) return [];
    const signal = AbortSignal.timeout(ANSWER_MS);
    const reply = await host.run('busctl', ['--system', '--auto-start=no', ...ACTIVE_ZONES], { signal });
    return parseZones(reply).flatMap(({ zone, source }) => {
      const address = canonicalAddress(source.replace(source.includes(':') ? /\/128$/ : /\/32$/, ''));
      if (!address || address === source || !subnets.some((subnet) => inSubnet(address, subnet))) return [];
      const detail = `source ${source} of zone ${zone}`;
      return { kind: 'firewalld', id: `${zone}/${source}`, detail, step: 'rules', zone, source, address };
    });
  };
  return {
    name: "firewalld's zones",
    list: (context) =>
      list(context).catch((error: unknown) => {
        if (!(error instanceof Blind))
          context.note(`cannot look for leftover sources in firewalld: ${messageOf(error)}`);
        return [];
      }),
  };
}
