import assert from 'node:assert/strict';
import fc from 'fast-check';
import { crioHash } from '../../../pkg/collector/crio-hash.ts';
import { findElementSets } from '../../../pkg/collector/nftables/crio.ts';
import { eraseAll } from '../../../pkg/collector/nftables/erase.ts';
import { findRuleSets } from '../../../pkg/collector/nftables/rule-sets.ts';
import { parseTable, TABLES } from '../../../pkg/collector/nftables/tables.ts';
import type { NativeRuleSet } from '../../../pkg/model/kinds/network.ts';
import { hostWith, removal, sha512 } from '../firewall.ts';
import { mutatedJson, sample } from '../mutate.ts';
import { anyOrder, assertSame, forAll, shuffled, type Target, unlessRefused } from '../property.ts';
import { addressOf, fullId, hostPorts, interfaceName, networkName, textWith, within } from '../text.ts';

const [PORTMAP, PORTMAP6, MASQUERADE] = TABLES;
const CRIO = { family: 'ip', table: 'crio-hostports' };
const REFUSALS = /the output of nft/;
const SYNTAX = ['"}]}', '; flush ruleset', ', id: ', ', if: ', 'masquerade', 'dnat', 'hostports', '10.91.0.2', '@set'];

const match = (protocol: string, field: string, right: unknown, op = '==') => ({
  match: { op, left: { payload: { protocol, field } }, right },
});
const listing = (items: object[]) => JSON.stringify({ nftables: [{ metainfo: { json_schema_version: 1 } }, ...items] });

/** What nft is told to do to remove these sets. It lists `output` as CRI-O's table. */
async function changesFor(all: readonly NativeRuleSet[], some: readonly NativeRuleSet[], output = '') {
  const changes: { delete: { rule: { handle: number } } }[] = [];
  const host = hostWith(
    (program) => (program === 'nft' ? '/usr/sbin/nft' : undefined),
    async (_, args) => {
      if (args[1] === 'list') return args[3] === 'ip' ? output : listing([]);
      changes.push(...JSON.parse(args.slice(1).join(' ')).nftables);
      return '';
    },
  );
  assertSame([...(await eraseAll(host, async () => all, some, removal)).values()].map(String), []);
  return changes;
}

const sorted = (items: readonly unknown[]) => items.map((item) => JSON.stringify(item)).sort();

const workloads = fc.uniqueArray(
  fc.record({ id: fullId, network: networkName, device: interfaceName, ports: hostPorts }),
  { minLength: 1, maxLength: 4, selector: ({ id }) => id },
);
/** No runtime's ID has a space, and no plugin's comment begins so. */
const operatorsComments = fc.array(
  textWith(...SYNTAX).map((text) => within(128, `my ${text}`)),
  { maxLength: 3 },
);

function crioListing(elements: readonly { name: string; key: unknown[]; value?: unknown[]; comment: string }[]) {
  const collection = (name: string) => {
    const elem = elements
      .filter((one) => one.name === name)
      .map(({ key, value, comment }) => {
        const commented = { elem: { val: { concat: key }, comment } };
        return value ? [commented, { concat: value }] : commented;
      });
    return { ...CRIO, name, elem: elem.length > 0 ? elem : undefined };
  };
  return listing([
    { map: collection('hostports') },
    { map: collection('hostipports') },
    { set: collection('hairpins') },
  ]);
}

export const nftables: Target = {
  "each workload's rules are found, and removing them names nothing else": forAll(
    fc.record({ isV6: fc.boolean(), isPortmap: fc.boolean(), workloads, operatorsComments, order: anyOrder }),
    async ({ isV6, isPortmap, ...given }) => {
      const [ip, hostIP] = isV6 ? ['ip6', 'fd00:77::1'] : ['ip', '10.0.0.1'];
      const place = isPortmap ? (isV6 ? PORTMAP6 : PORTMAP) : MASQUERADE;
      const own = given.workloads.flatMap(({ id, network, device, ports }, n) => {
        const address = addressOf(n, isV6);
        if (!isPortmap) {
          const hashes = `${sha512(network).slice(0, 16)}-${sha512(`${device}:${id}`).slice(0, 16)}`;
          // The plugin cuts it at a byte, which may be inside a character.
          const comment = Buffer.from(`${hashes}, net: ${network}, if: ${device}, id: ${id}`).toString('utf8', 0, 128);
          const subnet = match(ip, 'daddr', { prefix: { addr: address, len: 24 } }, '!=');
          return {
            id,
            chain: 'masq_checks',
            comment,
            expr: [match(ip, 'saddr', address), subnet, { masquerade: null }],
          };
        }
        const hairpin = [match(ip, 'saddr', address), match(ip, 'daddr', address), { masquerade: null }];
        const forwards = ports.map(({ port, protocol, onOneAddress }) => ({
          chain: 'hostports',
          expr: [
            ...(onOneAddress ? [match(ip, 'daddr', hostIP)] : []),
            match(protocol, 'dport', port),
            { dnat: { addr: address, port: 80 } },
          ],
        }));
        return [...forwards, { chain: 'masquerading', expr: hairpin }].map((rule) => ({ id, comment: id, ...rule }));
      });
      const operators = given.operatorsComments.flatMap((comment, i) => {
        const like = { ...own[i % own.length], id: undefined };
        return [
          { ...like, comment },
          { ...like, chain: comment },
          { ...like, expr: [{ accept: null }] },
        ];
      });
      const rules = shuffled([...own, ...operators], given.order).map((rule, handle) => ({ ...rule, handle }));
      const output = listing(rules.map((rule) => ({ rule: { ...place, ...rule, id: undefined } })));
      const sets = findRuleSets(place, parseTable(output));

      assert.equal(sets.length, given.workloads.length);
      for (const [n, { id, device, ports }] of given.workloads.entries()) {
        const hash = sha512(`${device}:${id}`).slice(0, 16);
        const found = sets.filter(({ tie }) => (tie.by === 'comment' ? tie.holder === id : tie.hash === hash));
        assertSame(
          found.map(({ addresses }) => addresses),
          [[addressOf(n, isV6)]],
        );
        const forwarded = ports.map(({ port, protocol, onOneAddress }) => ({
          port,
          protocol,
          address: onOneAddress ? hostIP : undefined,
        }));
        assertSame(sorted(found[0].ports ?? []), sorted(isPortmap ? forwarded : []));
        const expected = rules
          .filter((rule) => rule.id === id)
          .map(({ chain, handle }) => ({ delete: { rule: { ...place, chain, handle } } }));
        assertSame(await changesFor(sets, found), expected);
      }
    },
  ),

  "each sandbox's elements in CRI-O's maps are found, and removing them names nothing else": forAll(
    fc.record({ workloads, operatorsComments, order: anyOrder }),
    async (given) => {
      const own = given.workloads.flatMap(({ id, ports }, n) => {
        const [address, comment] = [addressOf(n, false), crioHash(id)];
        const forwards = ports.map(({ port, protocol, onOneAddress }) => ({
          name: onOneAddress ? 'hostipports' : 'hostports',
          key: [...(onOneAddress ? ['10.0.0.1'] : []), protocol, port],
          value: [address, 80],
          comment,
        }));
        return [...forwards, { name: 'hairpins', key: [address, address], comment }];
      });
      const operators = given.operatorsComments.map((comment, i) => ({ ...own[i % own.length], comment }));
      const output = crioListing(shuffled([...own, ...operators], given.order));
      const sets = findElementSets(CRIO, output);

      assert.equal(sets.length, given.workloads.length);
      for (const hash of given.workloads.map(({ id }) => crioHash(id))) {
        const found = sets.filter(({ tie }) => tie.by === 'sandbox' && tie.hash === hash);
        const expected = own
          .filter(({ comment }) => comment === hash)
          .map(({ name, key }) => ({ delete: { element: { ...CRIO, name, elem: [{ concat: key }] } } }));
        assertSame(sorted(await changesFor([], found, output)), sorted(expected));
      }
    },
  ),

  "a damaged table is refused, or else only rules with the owner's comment are removed": forAll(
    fc.oneof(
      fc.tuple(fc.constant(PORTMAP), mutatedJson([sample('nft-hostport')], ...SYNTAX)),
      fc.tuple(fc.constant(MASQUERADE), mutatedJson([sample('nft-masquerade')], ...SYNTAX)),
    ),
    async ([place, output]) => {
      const sets = unlessRefused(REFUSALS, () => findRuleSets(place, parseTable(output))) ?? [];
      for (const set of sets.filter(({ unreadable }) => !unreadable)) {
        const { tie } = set;
        const isOwn = (comment = '') =>
          place === PORTMAP
            ? tie.by === 'comment' && comment === tie.holder
            : comment.includes(tie.by === 'comment' ? `id: ${tie.holder}` : tie.hash);
        const handles = (JSON.parse(output).nftables as { rule?: { comment?: string; handle: number } }[]).flatMap(
          ({ rule }) => (rule && isOwn(rule.comment) ? [rule.handle] : []),
        );
        for (const change of await changesFor(sets, [set])) assert.ok(handles.includes(change.delete.rule.handle));
      }
    },
  ),

  "CRI-O's damaged maps are refused, or else each port that is read has a protocol and a number": forAll(
    mutatedJson([sample('nft-crio')], 'tcp', '10.85.0.2'),
    (output) => {
      const sets = unlessRefused(REFUSALS, () => findElementSets(CRIO, output)) ?? [];
      for (const { name, forwards } of sets.flatMap(({ elements = [] }) => elements)) {
        const shown = forwards && [
          typeof forwards.protocol,
          Number.isFinite(forwards.port),
          forwards.address !== undefined,
        ];
        assertSame(shown, name === 'hairpins' ? undefined : ['string', true, name === 'hostipports']);
      }
    },
  ),
};
