import { canRun, type Host } from '../../host/host.ts';
import type { Removal } from '../../model/collector.ts';
import type { NativeRule, NativeRuleSet } from '../../model/kinds/network.ts';
import { addressesOf, vetoesOf } from '../../model/resource.ts';
import { addressUse } from '../../model/use.ts';
import { guardOf } from '../batch.ts';
import { forgetFlows } from '../iptables/conntrack.ts';
import { eraseElements } from './crio.ts';
import { markerFor } from './rule-sets.ts';
import { transact } from './tables.ts';

export type ReadSets = (signal: AbortSignal) => Promise<readonly NativeRuleSet[]>;

type Takes = (rule: NativeRule, judged: NativeRuleSet) => boolean;

const isItsMarker: Takes = (rule, judged) => rule.isMarker && judged.addresses.includes(rule.address);
/** A rule that the same ID has gained since the verdict is left to the next pass. */
const wasJudged: Takes = (rule, judged) =>
  isItsMarker(rule, judged) || judged.rules.some(({ chain, text }) => chain === rule.chain && text === rule.text);

/** A marker has the chain and the comment of the rules that it follows, so the plugins' own DEL removes it too. */
function markers({ place, rules }: NativeRuleSet, addresses: readonly string[]): object[] {
  return addresses.flatMap((address) => {
    const { chain, comment } = rules.find((rule) => rule.address === address) ?? {};
    return { add: { rule: { ...place, chain, comment, expr: markerFor(address) } } };
  });
}

/**
 * One transaction removes every rule of these sets, and leaves a marker for each address that has flows to delete.
 * After a crash, the next pass finds the markers and finishes.
 */
async function erase(host: Host, read: ReadSets, sets: readonly NativeRuleSet[], removal: Removal): Promise<void> {
  const tracksFlows = canRun(host, 'conntrack');
  const deadIn = (set: NativeRuleSet): string[] =>
    tracksFlows ? set.addresses.filter((address) => !removal.isShared(set, addressUse(address))) : [];
  // Safety rule 8: a table that was made again gives its handles to other rules, so they come from a new listing.
  const replace = async (
    some: readonly NativeRuleSet[],
    takes: Takes,
    marks: (set: NativeRuleSet) => string[],
    signal = removal.signal,
  ): Promise<void> => {
    if (some.length === 0) return;
    const fresh = new Map((await read(signal)).map((set) => [set.id, set.rules]));
    const changes = some.map((set) => {
      const rules = (fresh.get(set.id) ?? []).filter((rule) => takes(rule, set));
      const deletions = rules.map(({ chain, handle }) => ({ delete: { rule: { ...set.place, chain, handle } } }));
      return rules.length > 0 ? [...deletions, ...markers(set, marks(set))] : [];
    });
    await transact(host, changes, signal);
  };

  const named = sets.filter((set) => vetoesOf(set).length === 0);
  await replace(named, wasJudged, deadIn);
  // Safety rule 3: these are known to be dead only because nobody holds their address.
  const nameless = sets.filter((set) => vetoesOf(set).length > 0);
  await Promise.all(
    guardOf(removal)(nameless, addressesOf, (some, signal) => {
      const done = replace(some, wasJudged, deadIn, signal);
      return some.map(() => done);
    }),
  );

  const dead = sets.flatMap(deadIn);
  await forgetFlows(host, 'ipv4', new Set(dead.filter((address) => !address.includes(':'))), removal);
  await forgetFlows(host, 'ipv6', new Set(dead.filter((address) => address.includes(':'))), removal);
  const marked = sets.filter((set) => deadIn(set).length > 0);
  await replace(marked, isItsMarker, () => []);
}

/** One batch for all. If that fails, each set is tried alone, so one cannot block the rest. Gives the errors. */
export async function eraseAll(
  host: Host,
  read: ReadSets,
  sets: readonly NativeRuleSet[],
  removal: Removal,
): Promise<Map<NativeRuleSet, unknown>> {
  const errors = new Map<NativeRuleSet, unknown>();
  const eraseSome = async (some: readonly NativeRuleSet[]): Promise<void> => {
    const [crios, plugins] = [some.filter(({ elements }) => elements), some.filter(({ elements }) => !elements)];
    await erase(host, read, plugins, removal);
    if (crios.length > 0) await eraseElements(host, crios, removal);
  };
  await eraseSome(sets).catch(async () => {
    for (const set of sets) await eraseSome([set]).catch((error: unknown) => errors.set(set, error));
  });
  return errors;
}
