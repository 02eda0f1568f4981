import { mkdirSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { hostAt } from '../../../pkg/host/host.ts';
import { toolChecks } from '../../../pkg/inspect/host-checks.ts';
import { scratch, scratchFile } from '../scratch.ts';

test.each([
  ['table ip6 cni_hostport {\r\n}\r\n', 'warning'],
  ['# table ip cni_hostport {\ntable inet filter {\n}\n', 'ok'],
])('the saved nftables rules %j are %s', async (text, result) => {
  mkdirSync(`${scratch}/etc`, { recursive: true });
  scratchFile('etc/nftables.conf', text);
  expect((await toolChecks(hostAt(scratch))).filter(({ name }) => name === 'saved rules')).toMatchObject([{ result }]);
});
