import { canRun, type Host } from '../../host/host.ts';
import { unlessUnchanged } from '../../host/unchanged.ts';
import type { Collector, Removal } from '../../model/collector.ts';
import { groupBy } from '../../model/group.ts';
import type { RuleSet } from '../../model/kinds/network.ts';
import { addressesOf } from '../../model/resource.ts';
import { addressUse } from '../../model/use.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { guardOf } from '../batch.ts';
import { forgetFlows } from './conntrack.ts';
import { findHostPortSets } from './crio.ts';
import { eachFirewall, type Firewall, toolOf } from './firewalls.ts';
import { findRuleSets } from './rule-sets.ts';
import { parseSave, steadyPart } from './save.ts';

const XTABLES_WAIT_S = '10';

/** Input for `iptables-restore --noflush` that unhooks these sets from the shared chains. */
export function unhookScript(sets: readonly RuleSet[]): string {
  const hooks = sets.flatMap(({ entries }) => entries);
  return [...groupBy(hooks, ({ table }) => [table])]
    .map(([table, rules]) => `*${table}\n${rules.map(({ chain, text }) => `-D ${chain} ${text}\n`).join('')}COMMIT\n`)
    .join('');
}

/** Empty when there is nothing to do: on legacy, merely naming a table creates it. */
function dropChainsScript(sets: readonly RuleSet[]): string {
  const lines = sets.flatMap(({ chains }) => chains).map((chain) => `-F ${chain}\n-X ${chain}\n`);
  return lines.length > 0 ? `*nat\n${lines.join('')}COMMIT\n` : '';
}

interface Parsed {
  readonly sets: readonly RuleSet[];
  readonly notes: readonly string[];
}

export function iptablesCollector(host: Host): Collector<RuleSet> {
  let firewalls: readonly Firewall[] = [];
  let listed: readonly RuleSet[] = [];
  const parsers = new Map<string, ReturnType<typeof unlessUnchanged<Parsed>>>();

  const read = async (firewall: Firewall, signal: AbortSignal): Promise<Parsed> => {
    const [{ name }, [program, ...args]] = [firewall, toolOf(firewall, 'save')];
    const text = steadyPart(await host.run(program, args, { signal }));
    const parser = parsers.get(name) ?? unlessUnchanged();
    parsers.set(name, parser);
    return parser(text, () => {
      const notes: string[] = [];
      const saved = parseSave(text, (note) => notes.push(note));
      return { sets: [...findRuleSets(name, saved), ...findHostPortSets(name, saved)], notes };
    });
  };

  /**
   * The chains and the forward rules go last, because they record which addresses still have flows to delete:
   * after a crash in between, the next pass finds them and finishes.
   * @param gone gains each set as it is removed
   */
  const erase = async (
    firewall: Firewall,
    sets: readonly RuleSet[],
    removal: Removal,
    gone: Set<RuleSet>,
  ): Promise<void> => {
    const restore = async (input: string, signal = removal.signal): Promise<void> => {
      const [program, ...args] = toolOf(firewall, 'restore');
      if (input) await host.run(program, [...args, '--noflush', '--wait', XTABLES_WAIT_S], { input, signal });
    };
    const dead = sets.flatMap((set) => set.addresses.filter((address) => !removal.isShared(set, addressUse(address))));
    const named = sets.filter(({ tie }) => tie.by !== 'address');
    await restore(unhookScript(named));
    await forgetFlows(host, firewall.name.endsWith('6') ? 'ipv6' : 'ipv4', new Set(dead), removal);
    await restore(dropChainsScript(named));
    for (const set of named) gone.add(set);

    // Safety rule 3: forward rules name only an address, and its next holder would rely on them.
    const forwarding = sets.filter(({ tie }) => tie.by === 'address');
    const removing = guardOf(removal)(forwarding, addressesOf, (some, signal) => {
      const done = restore(unhookScript(some), signal);
      return some.map((set) => done.then(() => void gone.add(set)));
    });
    await Promise.all(removing);
  };

  /** One batch for all. If that fails, the rules are read again and each set is tried alone, so one cannot block the rest. */
  const eraseAll = async (name: string, sets: readonly RuleSet[], removal: Removal): Promise<Map<RuleSet, unknown>> => {
    const firewall = firewalls.find((one) => one.name === name);
    if (!firewall) throw new Error(`the ${name} firewall is gone`);
    const errors = new Map<RuleSet, unknown>();
    const gone = new Set<RuleSet>();
    await erase(firewall, sets, removal, gone).catch(async () => {
      const present = read(firewall, removal.signal).then((fresh) => new Map(fresh.sets.map((set) => [set.id, set])));
      const retry = async (set: RuleSet): Promise<void> => {
        const now = await present;
        const left = [set.id, ...set.chains.map((chain) => `${name}/${chain}`)].flatMap((id) => now.get(id) ?? []);
        for (const { unreadable } of left) if (unreadable) throw new Error(unreadable);
        const isShared: Removal['isShared'] = (_, use) => removal.isShared(set, use);
        await erase(firewall, [...new Set(left)], { ...removal, isShared }, gone);
      };
      await present.catch(() => undefined);
      for (const set of sets) if (!gone.has(set)) await retry(set).catch((error: unknown) => errors.set(set, error));
    });
    return errors;
  };

  return {
    name: 'the firewall',
    kinds: ['iptables'],

    async list(context) {
      const { signal } = context;
      try {
        const found = await eachFirewall(host, signal, async (firewall) => ({
          firewall,
          ...(await read(firewall, signal)),
        }));
        firewalls = found.map(({ firewall }) => firewall);
        for (const note of found.flatMap(({ notes }) => notes)) context.note(note);
        listed = found.flatMap((one) => one.sets);
        if (listed.length > 0 && !canRun(host, 'conntrack')) {
          context.note('conntrack is not installed, so flows to a removed address last until they time out');
        }
        return listed;
      } catch (error) {
        throw new Blind('FirewallUnreadable', messageOf(error));
      }
    },

    remove(batch, removal) {
      // iptables searches a chain from its start for each rule that it deletes, so it gets them in that order.
      const places = new Map(listed.map(({ id }, i) => [id, i]));
      const inOrder = batch.toSorted((a, b) => (places.get(a.id) ?? 0) - (places.get(b.id) ?? 0));
      const byFirewall = groupBy(inOrder, ({ firewall, unreadable }) => (unreadable ? [] : [firewall]));
      const results = new Map([...byFirewall].map(([name, sets]) => [name, eraseAll(name, sets, removal)]));
      return batch.map(async (set) => {
        if (set.unreadable) throw new Error(set.unreadable);
        const errors = await results.get(set.firewall);
        if (errors?.has(set)) throw errors.get(set);
      });
    },
  };
}
