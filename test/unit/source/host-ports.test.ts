import { describe, expect, test } from '@jest/globals';
import { crioHash } from '../../../pkg/collector/crio-hash.ts';
import { findHostPortSets } from '../../../pkg/collector/iptables/crio.ts';
import { parseSave } from '../../../pkg/collector/iptables/save.ts';
import { eraseElements, findElementSets } from '../../../pkg/collector/nftables/crio.ts';
import { hostAt } from '../../../pkg/host/host.ts';
import { vetoesOf } from '../../../pkg/model/resource.ts';
import { A, B, cache, judge, listed, namespace, process, record, S, T } from './kubernetes/given.ts';

const ADDRESS = '10.0.0.2';
const lease = (holder: string) => ({ kind: 'ip-lease', id: ADDRESS, network: 'crio', address: ADDRESS, holder });
/** Pod A runs in sandbox S, which has the address. */
const LIVE = {
  records: [record(A, 'Running')],
  containers: [listed(A, S, 'ready')],
  caches: [cache(S, A)],
  leases: [lease(S)],
};

test('the hash is the one that openssl and base32 give', () => {
  expect(crioHash('abc')).toBe('XJ4BNP4PAHH6UQKB');
});

describe("CRI-O's chains", () => {
  function chains(sandbox: string, uid: string, hostIP = '', ...more: string[]) {
    const hash = crioHash(`${sandbox}8080TCP${hostIP}`);
    const comment = `-m comment --comment "k8s_shop_default_${uid}_0 hostport 8080"`;
    const on = /[1-9]/.test(hostIP) ? `-d ${hostIP.toLowerCase()}/32 ` : '';
    const lines = [
      ...['KUBE-HOSTPORTS', 'KUBE-SVC-X', 'KUBE-HP-#', 'CRIO-MASQ-#'].map((chain) => `:${chain} - [0:0]`),
      '-A PREROUTING -j KUBE-HOSTPORTS',
      `-A KUBE-HOSTPORTS -p tcp ${comment} -m tcp --dport 8080 -j KUBE-HP-#`,
      `-A CRIO-HOSTPORTS-MASQ ${comment} -j CRIO-MASQ-#`,
      `-A KUBE-HP-# ${on}-p tcp ${comment} -m tcp -j DNAT --to-destination ${ADDRESS}:80`,
      `-A CRIO-MASQ-# -s ${ADDRESS}/32 -d ${ADDRESS}/32 -p tcp ${comment} -m conntrack --ctorigdstport 8080 -m tcp --dport 80 -j MASQUERADE`,
      ...more,
    ];
    const saved = parseSave(`*nat\n${lines.join('\n').replaceAll('#', hash)}\nCOMMIT\n`, () => undefined);
    return findHostPortSets('nft/ipv4', saved);
  }

  test('a port has its two chains and their two jumps, and nothing that is shared', () => {
    const [set, ...others] = chains(S, A);
    expect([others, set.unreadable, set.addresses]).toEqual([[], undefined, [ADDRESS]]);
    expect(set.chains).toEqual([expect.stringMatching(/^KUBE-HP-/), expect.stringMatching(/^CRIO-MASQ-/)]);
    expect(set.entries.map(({ chain }) => chain)).toEqual(['KUBE-HOSTPORTS', 'CRIO-HOSTPORTS-MASQ']);
  });

  test.each(['-A KUBE-HP-# -j RETURN', '-A KUBE-SVC-X -m comment --comment "x hostport 8080" -j KUBE-HP-#'])(
    'with the rule `%s`, they cannot be removed',
    (rule) => expect(chains(S, A, '', rule)[0].unreadable).toContain('cannot understand a rule'),
  );

  test.each(['', '0.0.0.0', '192.0.2.1'])(
    'with the host address "%s", they belong to their sandbox',
    async (hostIP) => {
      const rules = chains(S, A, hostIP);
      const { leaks, of } = await judge({ records: LIVE.records, containers: LIVE.containers, rules });
      expect([leaks, of(A).resources.map(({ id }) => id)]).toEqual([[], expect.arrayContaining([rules[0].id])]);
    },
  );

  test("a vanished sandbox's keep its lease until they are gone", async () => {
    const { of, leaks } = await judge({ rules: chains(T, B), leases: [lease(T)] });
    expect(leaks).toEqual([`sandbox-${T}`]);
    expect(of(leaks[0]).resources.flatMap(vetoesOf)).toEqual([{ is: 'network', holder: T }]);
  });

  test.each([
    ['nobody holds their address', {}, B, '', 1],
    ['another pod holds their address', LIVE, B, '', 1],
    ['a stranger holds their address', { namespaces: [namespace([ADDRESS], [process(9)])] }, B, '', 0],
    ['their pod holds it, and spells its host address in another way', LIVE, A, 'FD00::1', 0],
    ['their comment names no pod', {}, 'mine', '', 0],
  ])('with no known ID, when %s', async (_, given, uid, hostIP, leaks) => {
    expect((await judge({ ...given, rules: chains(uid === A ? S : T, uid, hostIP) })).leaks).toHaveLength(leaks);
  });
});

describe("CRI-O's elements", () => {
  const PLACE = { family: 'ip', table: 'crio-hostports' };
  const key = (sandbox: string, ...concat: unknown[]) => ({ elem: { val: { concat }, comment: crioHash(sandbox) } });
  const port = (sandbox: string, number = 8080) => [key(sandbox, 'tcp', number), { concat: [ADDRESS, 80] }];
  const table = (ports: unknown[], hairpins: unknown[] = []) =>
    JSON.stringify({
      nftables: [{ map: { name: 'hostports', elem: ports } }, { set: { name: 'hairpins', elem: hairpins } }],
    });

  test("a live sandbox's are its own, and an element without a hash is nobody's", async () => {
    const nativeRules = findElementSets(PLACE, table([port(S), [{ concat: ['tcp', 22] }, { concat: [ADDRESS, 22] }]]));
    expect(nativeRules).toMatchObject([{ ports: [{ port: 8080, protocol: 'tcp' }] }]);
    expect((await judge({ ...LIVE, nativeRules })).leaks).toEqual([]);
  });

  test('those of an unknown sandbox wait while their address is in use', async () => {
    const { leaks, of } = await judge({ ...LIVE, nativeRules: findElementSets(PLACE, table([port(T)])) });
    expect(of(leaks[0]).resources.flatMap(vetoesOf)).toEqual([{ is: 'address', address: ADDRESS }]);
    const hairpin = findElementSets(PLACE, table([], [key(T, ADDRESS, ADDRESS)]));
    expect((await judge({ ...LIVE, nativeRules: hairpin })).leaks).toEqual([]);
  });

  test('a key that has passed to another sandbox is not deleted', async () => {
    const deleted: unknown[] = [];
    const run = async (_: string, args: readonly string[]) => {
      if (args[1] !== 'list') deleted.push(...JSON.parse(args.slice(1).join('')).nftables);
      return args.includes('ip') ? table([port(S), port(T, 8081)]) : table([]);
    };
    const host = { ...hostAt(''), run, find: (program: string) => (program === 'nft' ? program : undefined) };
    const judged = findElementSets(PLACE, table([port(T), port(T, 8081)]));
    await eraseElements(host, judged, { signal: new AbortController().signal, isShared: () => false });
    expect(deleted).toMatchObject([{ delete: { element: { elem: [{ concat: ['tcp', 8081] }] } } }]);
  });
});
