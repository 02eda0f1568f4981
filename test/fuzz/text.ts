// Names and text that are legal, and hard on a parser.
import fc from 'fast-check';
import { PIECES } from '../unit/hostile.ts';

/** Hostile text, mixed with pieces that mean something in the format under test. */
export const textWith = (...pieces: string[]): fc.Arbitrary<string> =>
  fc
    .array(
      fc.oneof(
        fc.constantFrom(...PIECES),
        fc.constantFrom('a', ...pieces),
        fc.string({ unit: 'binary', maxLength: 3 }),
      ),
      { maxLength: 6 },
    )
    .map((parts) => parts.join('').replaceAll('\0', ''));

/** As many whole characters as fit in these bytes. */
export const within = (bytes: number, text: string): string =>
  text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);

const hex = (bytes: number) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes }).map((all) => Buffer.from(all).toString('hex'));

/** An allocation's ID or a sandbox's. */
export const fullId = fc.oneof(fc.uuid(), hex(32));

/** As the CNI specification allows it. */
export const networkName = fc.oneof(
  fc.constantFrom('nomad', 'k8s-pod-network', 'my_net.v2', 'constructor'),
  fc.stringMatching(/^[a-zA-Z0-9][\w.-]{0,90}$/, { size: 'max' }),
  fc.uuid().map((id) => `net-${id}`),
);

/** As the kernel and libcni allow it. */
export const interfaceName = fc.oneof(
  fc.constantFrom('eth0', 'net1', 'lo'),
  textWith(',', '-', '-j', '!', '\ufeff').map(
    (text) => within(15, text.replace(/[\p{White_Space}/:]/gu, '')) || 'eth0',
  ),
);

/** In the spelling that Go and the firewall's tools print. */
export const addressOf = (n: number, isV6: boolean): string =>
  isV6 ? `fd00:90::${(n + 2).toString(16)}` : `172.26.${64 + (n >> 7)}.${(n & 127) + 2}`;

export const hostPorts = fc.uniqueArray(
  fc.record({
    port: fc.integer({ min: 1, max: 65535 }),
    protocol: fc.constantFrom('tcp', 'udp', 'sctp'),
    onOneAddress: fc.boolean(),
  }),
  { maxLength: 3, selector: ({ port }) => port },
);
