import assert from 'node:assert/strict';
import { isIP } from 'node:net';
import { posix } from 'node:path';
import fc from 'fast-check';
import { parseCache, parseMetaRecord } from '../../../pkg/collector/cni-cache/cni-cache.ts';
import { mutatedJson, sample } from '../mutate.ts';
import { assertSame, forAll, type Target } from '../property.ts';
import { addressOf, fullId, interfaceName, networkName, textWith } from '../text.ts';

const SYNTAX = ['"type":"portmap"', '"backend":"nftables"', '"dataDir":"/etc"', '..', '/', 'ipam', 'dataDir', 'name'];
const text = textWith(...SYNTAX);

const attachment = fc.record({
  network: networkName,
  // The second is how cnitool names a container.
  holder: fc.oneof(fullId, fc.stringMatching(/^cnitool-[0-9a-f]{20}$/)),
  device: interfaceName,
  cniVersion: fc.constantFrom('0.2.0', '0.4.0', '1.0.0'),
  addresses: fc.tuple(fc.nat(999), fc.subarray([false, true])).map(([n, all]) => all.map((isV6) => addressOf(n, isV6))),
  namespace: fc.uuid(),
  pod: fc.option(fc.record({ uid: fc.uuid(), name: text, namespace: text }), { nil: undefined }),
  hasPortmap: fc.boolean(),
  isNative: fc.boolean(),
  dataDir: fc.option(text.map((name) => `/data/${name}`)),
  remark: text,
  /** Go reads the keys of JSON without regard to case. */
  inCapitals: fc.boolean(),
});
type Attachment = typeof attachment extends fc.Arbitrary<infer T> ? T : never;

/** As libcni writes it. */
function fileOf({ network, holder, device, cniVersion, addresses, namespace, pod, ...given }: Attachment) {
  const keyed = (fields: object) =>
    Object.fromEntries(
      Object.entries(fields).map(([key, value]) => [given.inCapitals ? key.toUpperCase() : key, value]),
    );
  const ipam = keyed({ type: 'host-local', dataDir: given.dataDir ?? undefined });
  const plugins = [
    keyed({ type: 'bridge', ipam, remark: given.remark }),
    ...(given.hasPortmap ? [keyed({ type: 'portmap', backend: given.isNative ? 'nftables' : 'iptables' })] : []),
  ];
  const result =
    cniVersion === '0.2.0'
      ? Object.fromEntries(addresses.map((address) => [`ip${isIP(address)}`, { ip: `${address}/24` }]))
      : {
          interfaces: [{ name: 'cni0' }, { name: device, sandbox: `/var/run/netns/${namespace}` }],
          ips: addresses.map((address) => ({ address: `${address}/24`, interface: 1 })),
        };
  const file = {
    kind: 'cniCacheV1',
    containerId: holder,
    config: Buffer.from(JSON.stringify({ cniVersion, name: network, plugins })).toString('base64'),
    ifName: device,
    networkName: network,
    cniArgs: pod && Object.entries({ K8S_POD_UID: pod.uid, K8S_POD_NAME: pod.name, K8S_POD_NAMESPACE: pod.namespace }),
    result: { cniVersion, ...result },
  };
  return { name: `${network}-${holder}-${device}`, content: JSON.stringify(file) };
}

const REAL = JSON.parse(sample('cni-cache'));
const NAME = `${REAL.networkName}-${REAL.containerId}-${REAL.ifName}`;
const config = mutatedJson([Buffer.from(REAL.config, 'base64').toString()], ...SYNTAX);

export const cniCache: Target = {
  'a whole file reads back as it was written': forAll(attachment, (given) => {
    const { network, holder, addresses, pod, dataDir, hasPortmap } = given;
    const { name, content } = fileOf(given);
    const { subnets = [], ...cached } = parseCache(name, content) ?? {};
    assertSame(
      subnets,
      addresses.map((address) => `${address}/24`),
    );
    assertSame(cached, {
      ...{ network, holder, addresses, pod },
      namespace: given.cniVersion === '0.2.0' ? undefined : given.namespace,
      pools: dataDir === null ? ('pools' in cached ? [] : undefined) : [posix.join(dataDir, network)],
      hasPortmap: hasPortmap || undefined,
      backend: hasPortmap && given.isNative ? 'nftables' : undefined,
    });
  }),

  'a file that a power cut left unfinished belongs to its own holder, or to nobody': forAll(
    fc.tuple(attachment, fc.nat(), fc.boolean()),
    ([given, at, hasZeros]) => {
      const { name, content } = fileOf(given);
      const bytes = Buffer.from(content);
      const end = at % bytes.length;
      const cached = parseCache(name, (hasZeros ? bytes.fill(0, end) : bytes.subarray(0, end)).toString());
      const isPlain = given.network === 'nomad' && !given.holder.startsWith('cnitool');
      if (cached || isPlain) assertSame(cached, { network: given.network, holder: given.holder, addresses: [] });
    },
  ),

  'a damaged file is not understood, or else it belongs to the holder in its name': forAll(
    mutatedJson([sample('cni-cache')], ...SYNTAX),
    (content) => {
      const cached = parseCache(NAME, content);
      if (!cached) return;
      assertSame([cached.network, cached.holder], [REAL.networkName, REAL.containerId]);
      for (const address of cached.addresses) assert.notEqual(isIP(address), 0);
      assert.doesNotMatch(cached.namespace ?? '', /\//);
    },
  ),

  'a damaged configuration hides no result, and names only whole paths as pools': forAll(config, (damaged) => {
    const cached = parseCache(NAME, JSON.stringify({ ...REAL, config: Buffer.from(damaged).toString('base64') }));
    const record = parseMetaRecord(REAL.containerId, damaged);
    assertSame([cached?.holder, cached?.addresses.length, record.holder], [REAL.containerId, 1, REAL.containerId]);
    for (const pool of [...(cached?.pools ?? []), ...(record.pools ?? [])]) {
      assert.equal(pool, posix.resolve('/', pool));
      assert.match(pool, /^[^\0]*\/[a-zA-Z0-9][\w.-]*$/);
    }
  }),
};
