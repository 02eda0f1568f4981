import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { type Host, hostAt } from '../../../../pkg/host/host.ts';
import type { ProcessFacts } from '../../../../pkg/model/kinds/runtime.ts';
import { runningClients } from '../../../../pkg/source/nomad/agents.ts';
import { devNodeId } from '../../../../pkg/source/nomad/dev-agent.ts';
import { findClient, type Given } from '../../../../pkg/source/nomad/find-client.ts';
import { layoutOf } from '../../../../pkg/source/nomad/layout.ts';
import { processFacts } from '../../../sim/listed.ts';
import { ID } from './given.ts';

let root: string;
let host: Host;
let notes: string[];
beforeEach(() => {
  root = mkdtempSync(`${tmpdir()}/layout-`);
  [host, notes] = [hostAt(root), []];
});
afterEach(() => rmSync(root, { recursive: true }));

function write(files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(root + path), { recursive: true });
    writeFileSync(root + path, text);
  }
}

function nomad(pid: number, args: string, descriptor = '/dev/null', parent = 1): ProcessFacts {
  write({ [`/proc/${pid}/cmdline`]: `nomad ${args} `.replaceAll(' ', '\0'), [`/proc/${pid}/fd/0`]: '' });
  rmSync(`${root}/proc/${pid}/fd/0`);
  symlinkSync(descriptor, `${root}/proc/${pid}/fd/3`);
  symlinkSync('/srv', `${root}/proc/${pid}/cwd`);
  return { ...processFacts(pid, 1, '/usr/bin/nomad'), parent, procDir: `${root}/proc/${pid}` };
}

const find = (processes: ProcessFacts[] = [], given: Given = {}) =>
  findClient(
    host,
    given,
    (note) => notes.push(note),
    () => processes,
  );
const found = (...args: Parameters<typeof find>) => layoutOf(host, find(...args)!.settings);

const HCL = `/* data_dir = "/commented"
*/ data_dir = "/data" # state_dir = "/x"
plugin "docker" { config { data_dir = "/nested", allow_caps = ["a", "b",] } }
client {
  meta { state_dir = "/meta" }
  motd = <<-END
    } alloc_dir = "/heredoc"
    END
  network_interface = "{{ GetInterfaceIP \\"eth0\\" }} \${ f("x") } // no comment"
  state_dir = "/state"
}
`;

test.each([
  ['HCL', HCL],
  ['HCL with a BOM and CRLF', `\uFEFF${HCL.replaceAll('\n', '\r\n')}`],
  ['HCL with assigned blocks', '"data_dir" = "/data"\nclient = { enabled = true }\nClient { STATE_DIR = "/state" }'],
  ['JSON', '{"data_dir":"/data","client":{"servers":["a"],"state_dir":"\\u002fstate"}}'],
  ['JSON with lists of blocks', '{"client":[{"enabled":true},{"state_dir":"/state"}],"data_dir":"/data"}\n'],
])('a client that is down is found from %s', (_, text) => {
  write({ '/etc/nomad.d/nomad.hcl': text, '/state/client-id': ID });
  expect(found()).toMatchObject({ stateDir: '/state', allocDirs: ['/data/alloc'], mountsDirs: ['/alloc_mounts'] });
});

test("files, folders and flags are merged in Nomad's order", () => {
  write({
    '/srv/first.conf': 'data_dir = "/first"\nclient { alloc_mounts_dir = "/mounts" }',
    '/srv/d/B.hcl': 'client { alloc_dir = "/upper" }',
    '/srv/d/a.json': '{"client": {"alloc_dir": "/allocs", "state_dir": "/file"}}',
    '/srv/d/b.hcl': 'client { alloc_dir = "" }',
    '/srv/d/c.hcl.bak': 'client { alloc_dir = "/backup" }',
    '/srv/d/.#c.hcl': '{{{',
    '/srv/d/z.hcl/inner.hcl': 'client { alloc_dir = "/inner" }',
    '/flag/client-id': ID,
  });
  const agent = nomad(7, 'agent --state-dir=/flag -config first.conf -config=/srv/d', '/flag/state.db');
  expect(found([agent])).toMatchObject({ stateDir: '/flag', allocDirs: ['/allocs'], mountsDirs: ['/mounts'] });
});

test.each([
  ['/var/nomad', '/var/alloc_mounts'],
  ['/var/nomad/', '/disk/nomad/alloc_mounts'],
])('the data_dir %s is a symlink, and its mounts are in %s', (dataDir, mounts) => {
  write({ '/etc/nomad.d/a.hcl': `data_dir = "${dataDir}"`, '/disk/nomad/client/client-id': ID, '/var/file': '' });
  symlinkSync('/disk/nomad', `${root}/var/nomad`);
  const expected = { allocDirs: ['/disk/nomad/alloc'], configuredAllocDir: '/var/nomad/alloc', mountsDirs: [mounts] };
  expect(found()).toMatchObject(expected);
  expect(found([], { dataDir: '/disk/nomad' })).toMatchObject(expected);
});

test('rule 2: a config that was edited after the client started is not believed', () => {
  write({ '/a.hcl': 'data_dir = "/next"', '/now/client/client-id': ID, '/next/client/client-id': ID });
  expect(found([nomad(7, 'agent -config /a.hcl', '/now/client/state.db')]).allocDirs).toEqual(['/now/alloc']);

  write({ '/a.hcl': 'data_dir = "/now"\nclient { alloc_dir = "/next/alloc" }' });
  const logmon = nomad(9, 'logmon', `/used/${ID}/alloc/logs/web.stdout.0`, 8);
  expect(found([nomad(8, 'agent -config /a.hcl', '/now/client/state.db'), logmon]).allocDirs).toEqual(['/used']);
});

test("a server's file beside the client's does not hide the client", () => {
  write({ '/etc/nomad.d/client.hcl': 'data_dir = "/c"', '/etc/nomad.d/server.hcl': 'data_dir = "/s"' });
  write({ '/c/client/client-id': ID });
  expect(found().stateDir).toBe('/c/client');
});

test.each([
  ['client {\n  state_dir = "/open\n}', 'line 2 is not valid HCL or JSON'],
  ['client { ]', 'line 1 is not valid HCL or JSON'],
  ['{"client": {', 'it ends in the middle of a block or setting'],
])('a broken config is named: %j', (text, why) => {
  write({ '/etc/nomad.d/a.hcl': text });
  const message = `cannot read Nomad's configuration /etc/nomad.d/a.hcl: ${why}`;
  expect([find(), notes]).toEqual([undefined, [message]]);
  expect(() => find([], { config: ['/etc/nomad.d'] })).toThrow(message);
});

test('a -dev agent is taken only on a host that has no other client', () => {
  const dev = nomad(7, 'agent -dev-connect');
  expect([find([nomad(8, 'agent -dev=false')]), find([dev])?.isDev]).toEqual([undefined, true]);
  write({ '/opt/nomad/data/client/client-id': ID });
  expect(found([dev]).stateDir).toBe('/opt/nomad/data/client');
});

test('rule 11: a -dev agent that does not listen at NOMAD_ADDR gets no node ID from there', async () => {
  const [agent] = runningClients([nomad(7, 'agent -dev')]);
  const body = JSON.stringify({ config: { DevMode: true }, stats: { client: { node_id: ID } } });
  const transport = { get: async () => ({ status: 200, headers: {}, body }) };
  await expect(
    devNodeId(agent, new URL('http://127.0.0.1:4646'), transport, new AbortController().signal),
  ).rejects.toMatchObject({ reason: 'OtherCluster' });
});
