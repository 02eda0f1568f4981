import assert from 'node:assert/strict';
import { isIP } from 'node:net';
import fc from 'fast-check';
import { parseLease } from '../../../pkg/collector/ipam/ipam.ts';
import { canonicalAddress } from '../../../pkg/host/address.ts';
import { mutatedText } from '../mutate.ts';
import { forAll, type Target } from '../property.ts';
import { fullId, interfaceName } from '../text.ts';

/** The collector reads no larger file. */
const MAX_LEASE_BYTES = 4096;
const [ALLOCATION, SANDBOX] = ['09c23102-e455-83dc-bafe-1e302d93a753', '5f1d'.repeat(16)];

/** Old releases of host-local write no interface. */
const lease = fc
  .record({ id: fc.oneof(fullId, fc.stringMatching(/^[a-zA-Z0-9][\w.-]*$/)), device: fc.option(interfaceName) })
  .map(({ id, device }) => ({ id, text: device === null ? id : `${id}\r\n${device}` }));

/** Node's own reading, which shares no code with the product's. */
const hostOf = (address: string) => new URL(`http://${isIP(address) === 6 ? `[${address}]` : address}`).hostname;

export const leases: Target = {
  'a whole lease names its holder': forAll(lease, ({ id, text }) => assert.equal(parseLease(text), id)),

  'a lease that a power cut left unfinished names as much of its holder as was written': forAll(
    fc.tuple(lease, fc.nat(), fc.boolean()),
    ([{ id, text }, at, hasZeros]) => {
      const bytes = Buffer.from(text);
      const end = at % (bytes.length + 1);
      const left = hasZeros ? bytes.fill(0, end) : bytes.subarray(0, end);
      assert.equal(parseLease(left.toString()), id.slice(0, end));
    },
  ),

  'a damaged lease is not understood, or else its holder is its whole first line': forAll(
    mutatedText([`${ALLOCATION}\r\neth0`, `${SANDBOX}\r\neth0`, SANDBOX], '\r\n', `\n${SANDBOX}`),
    (damaged) => {
      const text = damaged.slice(0, MAX_LEASE_BYTES);
      const holder = parseLease(text);
      if (holder === undefined) return;
      assert.match(holder, /^[\w.-]*$/);
      assert.equal(holder, text.replace(/\0+$/, '').trim().split(/\r?\n/)[0]);
    },
  ),

  "a file's name is an address exactly when it is one to Node, and each address has one spelling": forAll(
    fc.oneof(
      fc.ipV4(),
      fc.ipV4Extended(),
      fc.ipV6(),
      mutatedText(['172.26.64.2', 'fd00:90::2', 'last_reserved_ip.0'], ':', '.', '0', '%'),
    ),
    (name) => {
      const address = canonicalAddress(name);
      assert.equal(address !== undefined, isIP(name) !== 0 && !name.includes('%'));
      if (address === undefined) return;
      assert.equal(hostOf(address), hostOf(name));
      assert.equal(canonicalAddress(hostOf(name).replace(/[[\]]/g, '')), address);
    },
  ),
};
