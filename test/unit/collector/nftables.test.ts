import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { nftablesCollector } from '../../../pkg/collector/nftables/nftables.ts';
import { findRuleSets } from '../../../pkg/collector/nftables/rule-sets.ts';
import { type ListedRule, TABLES } from '../../../pkg/collector/nftables/tables.ts';
import { systemClock } from '../../../pkg/host/clock.ts';
import { CommandFailed } from '../../../pkg/host/command.ts';
import { hostAt } from '../../../pkg/host/host.ts';
import type { CniCache, Lease } from '../../../pkg/model/kinds/network.ts';
import { observe } from '../../../pkg/reconcile/observe.ts';
import { signal } from '../given.ts';
import { scratch } from '../scratch.ts';

const [PORTMAP, , MASQUERADE] = TABLES;
const ID = 'ab'.repeat(32);
/** As the bridge plugin 1.9 wrote it. */
const COMMENT = `aa9217ce5dd9862e-6ca1f3bba6ab902c, net: pods, if: eth0, id: ${ID}`;

const match = (protocol: string, field: string, right: unknown, op = '==') => ({
  match: { op, left: { payload: { protocol, field } }, right },
});
const forward = (handle: number, comment: string, port = 80): ListedRule => ({
  ...{ chain: 'hostports', handle, comment },
  expr: [match('tcp', 'dport', port), { dnat: { addr: '10.90.0.2', port: 80 } }],
});
const outbound = (comment: string): ListedRule => ({
  ...{ chain: 'masq_checks', handle: 6, comment },
  expr: [match('ip', 'saddr', '10.90.0.2'), match('ip', 'daddr', { prefix: {} }, '!='), { masquerade: null }],
});

describe('which rules belong to a workload', () => {
  const tiesOf = (comment: string) => findRuleSets(MASQUERADE, [outbound(comment)]).map(({ tie }) => tie);

  test('the ID in a masquerade comment is believed only when the hash agrees', () => {
    expect(tiesOf(COMMENT)).toEqual([{ by: 'comment', network: 'pods', holder: ID }]);
    expect(tiesOf(COMMENT.slice(0, -1))).toEqual([]);
    expect(tiesOf(`${COMMENT}cdef`)).toEqual([
      { by: 'hash', network: 'pods', device: 'eth0', hash: '6ca1f3bba6ab902c' },
    ]);
  });

  test("an operator's rule with a workload's ID belongs to no set", () => {
    const own = forward(1, ID);
    const others = [
      { ...own, chain: 'prerouting' },
      { ...own, comment: `mine, about ${ID}` },
      { ...own, expr: [own.expr[0], { accept: null }] },
    ];
    expect(findRuleSets(PORTMAP, others)).toEqual([]);
  });

  test('a port on one host address, in the chain of older releases, keeps that address', () => {
    const own = forward(1, ID);
    const rule = { ...own, chain: 'hostip_hostports', expr: [match('ip', 'daddr', '10.0.0.1'), ...own.expr] };
    expect(findRuleSets(PORTMAP, [rule])).toMatchObject([
      { ports: [{ port: 80, protocol: 'tcp', address: '10.0.0.1' }] },
    ]);
  });

  test('a forwarding rule of an unknown shape is listed, and cannot be removed', () => {
    const rule = forward(7, ID);
    expect(findRuleSets(PORTMAP, [{ ...rule, expr: [{ counter: {} }, ...rule.expr] }])).toMatchObject([
      { tie: { holder: ID }, rules: [], unreadable: expect.stringContaining('rule 7') },
    ]);
  });
});

/** A host whose nft has at most the IPv4 table of portmap. */
function given(files: Record<string, string> = {}) {
  const root = mkdtempSync(join(scratch, 'host'));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(root + path), { recursive: true });
    writeFileSync(root + path, text);
  }
  const state = {
    ...{ hasNft: true, complaint: '', commands: 0, leases: [] as Lease[], caches: [] as CniCache[] },
    rules: undefined as ListedRule[] | undefined,
  };
  const run = async (_: string, args: readonly string[]) => {
    const input = args[1] === 'list' ? undefined : args.slice(1).join(' ');
    state.commands++;
    if (state.complaint) throw new CommandFailed('nft', 1, state.complaint);
    for (const change of input ? JSON.parse(input).nftables : [])
      state.rules = state.rules?.filter(({ handle }) => handle !== change.delete.rule.handle);
    if (!input && !(args.includes('ip') && state.rules))
      throw new CommandFailed('nft', 1, 'Error: No such file or directory');
    return JSON.stringify({ nftables: state.rules?.map((rule) => ({ rule })) });
  };
  const find = (program: string) => (program === 'nft' && state.hasNft ? '/usr/sbin/nft' : undefined);
  const collector = nftablesCollector(
    { ...hostAt(root), find, run },
    { leases: { name: 'leases', list: () => state.leases }, caches: { name: 'caches', list: () => state.caches } },
  );
  const pass = async () => {
    state.commands = 0;
    const host = await observe([collector], systemClock);
    return { sets: host.of(collector), blind: host.failures.get(collector)?.reason, commands: state.commands };
  };
  const remove = (sets: Parameters<typeof collector.remove>[0]) =>
    Promise.all(collector.remove(sets, { signal, isShared: () => false }));
  return { state, pass, remove };
}
const result = (holder: string, backend?: string) =>
  ({ id: holder, network: 'pods', holder, addresses: ['10.90.0.2'], backend }) as unknown as CniCache;

test('after a table is made again, only the rules that were judged go, whatever their handles are now', async () => {
  const { state, pass, remove } = given();
  state.rules = [forward(11, 'dead')];
  const { sets } = await pass();
  state.rules = [forward(11, 'live'), forward(12, 'dead'), forward(13, 'dead', 81)];
  await remove(sets);
  expect(state.rules).toEqual([forward(11, 'live'), forward(13, 'dead', 81)]);
});

describe('a node without the tables', () => {
  test('asks again only while a CNI ADD is under way, and once after it', async () => {
    const { state, pass } = given();
    const commands = async () => [(await pass()).commands, (await pass()).commands];
    expect(await commands()).toEqual([3, 0]);
    state.leases = [{ holder: 'new' } as Lease];
    expect(await commands()).toEqual([3, 3]);
    state.caches = [result('new')];
    expect(await commands()).toEqual([3, 0]);
  });

  const folder = `/lib/modules/${release()}/kernel/net/netfilter`;
  const modules = { [`${folder}/nft_nat.ko.xz`]: '', [`${folder}/nft_masq.ko.xz`]: '' };
  test.each([
    ['are modules that are not loaded', { ...modules, '/proc/modules': 'nft_chain_nat 12288 3 - Live\n' }, 0],
    ['are loaded', { ...modules, '/proc/modules': 'nf_nat 1 1 -\nnft_masq 12288 1 - Live\n' }, 3],
    ['are built in', { '/proc/modules': 'bridge 1 1 -\n' }, 3],
    ['may be loaded, since the list is hidden', { ...modules, '/proc/modules': '' }, 3],
  ])("when the kernel's parts for such rules %s", async (_, files, commands) => {
    expect((await given(files).pass()).commands).toBe(commands);
  });
});

describe('rules that cannot be read', () => {
  test.each([
    ['no nft', { hasNft: false }],
    ['an nft without JSON', { complaint: 'JSON support not compiled-in' }],
  ])('with %s, a CNI result stands for them, and they cannot be removed', async (_, fault) => {
    const { state, pass, remove } = given();
    Object.assign(state, fault, { caches: [result('native', 'nftables'), result('plain')] });
    const { sets, blind } = await pass();
    expect([blind, sets.map(({ tie }) => tie)]).toEqual([
      undefined,
      [{ by: 'comment', network: 'pods', holder: 'native' }],
    ]);
    await expect(remove(sets)).rejects.toThrow('Install nftables');
  });

  test.each([
    ['fails', { complaint: 'Error: Operation not permitted' }],
    ['has gone', { hasNft: false }],
  ])('the pass is blind when nft %s after it has shown rules', async (_, fault) => {
    const { state, pass } = given();
    state.rules = [forward(11, 'dead')];
    await pass();
    Object.assign(state, fault);
    expect((await pass()).blind).toBe('FirewallUnreadable');
  });
});
