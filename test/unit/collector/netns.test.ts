import { expect, test } from '@jest/globals';
import { parseAddresses } from '../../../pkg/collector/netns/addresses.ts';

test("a namespace's own addresses are found, and no others", () => {
  const trie = [
    '|-- 127.0.0.1',
    '/32 host LOCAL',
    '|-- 172.26.64.0',
    '/20 link UNICAST',
    '|-- 172.26.64.2',
    '/32 host LOCAL',
  ];
  const v6 = 'fd000090000000000000000000000002 02 40 00 80 eth0\nfe800000000000000000000000000001 02 40 20 80 eth0\n';
  expect(parseAddresses(trie.map((line) => `   ${line}\n`).join('') + v6)).toEqual(['172.26.64.2', 'fd00:90::2']);
});
