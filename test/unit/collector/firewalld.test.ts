import { expect, test } from '@jest/globals';
import { parseZones } from '../../../pkg/collector/firewalld/firewalld.ts';

test("only a zone's sources are taken from busctl's reply, and one that is cut short is refused", () => {
  const reply =
    'a{sa{sas}} 2 "public" 1 "interfaces" 1 "sources" "trusted" 2 "interfaces" 0 "sources" 2 "10.90.0.2/32" "fd00::2/128"\n';
  expect(parseZones(reply)).toEqual([
    { zone: 'trusted', source: '10.90.0.2/32' },
    { zone: 'trusted', source: 'fd00::2/128' },
  ]);
  expect(parseZones('a{sa{sas}} 0\n')).toEqual([]);
  expect(() => parseZones(reply.slice(0, -15))).toThrow('cut short');
});
