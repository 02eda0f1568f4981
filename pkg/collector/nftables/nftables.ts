import type { Host } from '../../host/host.ts';
import { unlessUnchanged } from '../../host/unchanged.ts';
import type { Collector, ReadContext, Reader } from '../../model/collector.ts';
import type { CniCache, Lease, NativeRuleSet } from '../../model/kinds/network.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { KnownAbsence, modulesUnloaded } from './absence.ts';
import { hasRunCrio, readElementSets } from './crio.ts';
import { eraseAll } from './erase.ts';
import { findRuleSets } from './rule-sets.ts';
import { listTable, NoNft, parseTable, TABLES } from './tables.ts';

/** Safety rule 4: stands for the rules that a CNI result shows to exist. It cannot be removed, so the lease stays. */
function unreadSet({ network, holder, addresses }: CniCache, why: string): NativeRuleSet {
  const unreadable = `its network may have nftables rules, and they cannot be read: ${why}. Install nftables on the host`;
  const tie = { by: 'comment', network, holder } as const;
  const id = `unread/${network}/${holder}`;
  return { kind: 'nftables', id, detail: why, step: 'rules', tie, rules: [], addresses, unreadable };
}

/** The native rules of the portmap and bridge plugins, and of CRI-O. The two readers show when a CNI ADD may have written some. */
export function nftablesCollector(
  host: Host,
  cni: { readonly leases: Reader<Lease>; readonly caches: Reader<CniCache> },
): Collector<NativeRuleSet> {
  const tables = TABLES.map((place) => ({ place, parser: unlessUnchanged<NativeRuleSet[]>() }));
  const isUnloaded = modulesUnloaded(host);
  const absence = new KnownAbsence();
  let hadRules = false;

  /** One item for each table that exists. */
  const read = async (signal: AbortSignal): Promise<NativeRuleSet[][]> => {
    const found = tables.map(async ({ place, parser }) => {
      const text = await listTable(host, place, signal);
      return text === undefined ? [] : [parser(text, () => findRuleSets(place, parseTable(text)))];
    });
    return (await Promise.all(found)).flat();
  };

  const listPlugins = async (context: ReadContext): Promise<NativeRuleSet[]> => {
    if (isUnloaded()) return [];
    const [leases, caches] = await Promise.all([cni.leases.list(context), cni.caches.list(context)]);
    if (absence.holdsFor(leases, caches)) return [];
    absence.forget();
    try {
      const found = await read(context.signal);
      if (found.length === 0) absence.record(caches);
      hadRules = found.flat().length > 0;
      return found.flat();
    } catch (error) {
      if (!(error instanceof NoNft) || hadRules) throw new Blind('FirewallUnreadable', messageOf(error));
      const unread = caches.filter(({ backend }) => backend).map((cache) => unreadSet(cache, error.message));
      if (unread.length === 0) absence.record(caches);
      return unread;
    }
  };

  let hadElements = false;
  /** CRI-O writes after the CNI ADD has ended, so its tables are never known to be absent. Without nft it uses iptables. */
  const listCrios = async ({ signal }: ReadContext): Promise<NativeRuleSet[]> => {
    if (!hasRunCrio(host) || isUnloaded()) return [];
    try {
      const sets = await readElementSets(host, signal);
      hadElements = sets.length > 0;
      return sets;
    } catch (error) {
      if (error instanceof NoNft && !hadElements) return [];
      throw new Blind('FirewallUnreadable', messageOf(error));
    }
  };

  return {
    name: 'the nftables rules',
    kinds: ['nftables'],
    list: async (context) => (await Promise.all([listPlugins(context), listCrios(context)])).flat(),
    remove(batch, removal) {
      const readSets = async (signal: AbortSignal): Promise<NativeRuleSet[]> => (await read(signal)).flat();
      const readable = batch.filter(({ unreadable }) => !unreadable);
      const result = eraseAll(host, readSets, readable, removal);
      return batch.map(async (set) => {
        if (set.unreadable) throw new Error(set.unreadable);
        const errors = await result;
        if (errors.has(set)) throw errors.get(set);
      });
    },
  };
}
