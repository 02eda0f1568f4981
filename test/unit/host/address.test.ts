import { isIPv4 } from 'node:net';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { canonicalAddress } from '../../../pkg/host/address.ts';

test('an IPv4 address is what Node takes for one', () => {
  const part = fc.oneof(
    { weight: 8, arbitrary: fc.nat(270).map(String) },
    fc.constantFrom('', '00', '01', '0x1', '1\n'),
  );
  const text = fc.array(part, { minLength: 3, maxLength: 5 }).map((parts) => parts.join('.'));
  fc.assert(
    fc.property(text, (one) => expect(canonicalAddress(one)).toBe(isIPv4(one) ? one : undefined)),
    { seed: 1, numRuns: 5000 },
  );
});
