import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import { addVariables, loadConfig } from '../../../pkg/config/load.ts';
import { scratchFile } from '../scratch.ts';

const file = (content: string | Buffer, name = 'config.yaml') => scratchFile(name, content);

test('flags beat the environment, which beats the file, which beats the defaults', () => {
  const config = file('grace: 1s\ninterval: 2s\nmode: enforce\n');
  const env = { ALLOCGC_GRACE: '3s', ALLOCGC_INTERVAL: '4s', ALLOCGC_MODE: '' };
  expect(loadConfig({ config, grace: '5s' }, env)).toMatchObject({
    grace: 5000,
    interval: 4000,
    mode: 'enforce',
    output: 'table',
  });
});

test.each([
  ['clean', 'grace: 90s\ncollect: [netns, container]\nnodeName: 007\n'],
  ['saved on Windows', '\ufeffgrace: 1m30s\r\ncollect: netns, container\r\nnode-name: "007"\r\n'],
  ['JSON', '\ufeff{\n\t"grace": "1.5m",\n\t"collect": ["netns", "container"],\n\t"nodeName": "007"\n}'],
])('a file that is %s gives the same settings', (_, text) => {
  const expected = { grace: 90_000, collect: new Set(['netns', 'container']), nodeName: '007' };
  expect(loadConfig({ config: file(text) }, {})).toMatchObject(expected);
});

test.each([
  ['mode: report\ngrce: 1m', 'config.yaml:2: unknown key "grce". The nearest is grace.'],
  ['exemptLabels: keep:yes', '"keep:yes" is not a label'],
  ['exemptLabels: keep="yes"no', 'is not a label'],
  ['exemptJobs: db-*', '"db-*" is not a name'],
  ['exemptJobs: db cache', '"db cache" is not a name'],
  ['exempt_namespace: [a]', 'The nearest is exemptNamespaces.'],
  ['exemptLabels: [keep!=yes]', 'config.yaml:1: exemptLabels: "keep!=yes" is not a label'],
  ['grace: 60', 'config.yaml:1: grace: "60" needs a unit (ms, s, m, h or d)'],
  ['grace: 1m\ngrace: 2m', 'config.yaml:2: Map keys must be unique'],
  ['grace:\n  seconds: 1', 'config.yaml:1: grace takes a value'],
  ['grace=1m', 'config.yaml:1: expected settings'],
  [Buffer.from('\ufeffgrace: 1m', 'utf16le'), 'not valid for encoding utf-8'],
])('the file %j is refused with its cause', (text, message) => {
  expect(() => loadConfig({ config: file(text) }, {})).toThrow(message);
});

test('the usual file is read unless another is named', () => {
  const [usual, other] = [file('grace: 1s', 'usual.yaml'), file('interval: 2s')];
  const graces = [
    loadConfig({}, {}, usual),
    loadConfig({ config: other }, {}, usual),
    loadConfig({}, {}, `${usual}.not`),
  ];
  expect(graces.map(({ grace }) => grace)).toEqual([1000, 60_000, 60_000]);
});

test('a file of variables, as people write one, fills in those that are not set', () => {
  const env = { A: 'set' };
  addVariables(
    env,
    file('\ufeff# D=4\r\nA=1\r\n\r\n  export B="two words" # why\r\nC = 3\r\nE=\r\nF=6\r\n# the end', 'agent.env'),
  );
  expect(env).toEqual({ A: 'set', B: 'two words', C: '3', E: '', F: '6' });
  expect(() => addVariables({}, file('A=1\nNOMAD_TOKEN: secret', 'agent.env'))).toThrow(
    /agent.env:2: expected a line(?!.*secret)/,
  );
});

test.each<[string[], Record<string, string>, string]>([
  [['scan', '--grcae', '1s'], {}, "unknown option '--grcae'"],
  [['scan', '--exempt-jobs', 'db-*', '--exempt-jobs', 'web'], {}, '--exempt-jobs: "db-*" is not a name'],
  [['scna'], {}, 'Did you mean scan?'],
  [['scan', '--grace', '5 minutes or so'], {}, '--grace: "5 minutes or so" is not a duration'],
  [['scan', '--grace=-5s'], {}, '--grace: "-5s"'],
  [['run', '--interval', '0'], {}, '--interval: "0" is not between'],
  [['scan', '--collect', 'default,volumes'], {}, '--collect: "volumes" is not one of'],
  [['scan', '-o', '\u001b[2J\nxml'], {}, '--output: "\\u001b[2J\\u000axml"'],
  [['run', '--listen', '9753'], {}, '--listen: "9753" is not an address'],
  [['scan'], { ALLOCGC_GRACE: 'soon' }, 'ALLOCGC_GRACE: "soon"'],
  [['scan'], { NOMAD_ADDR: 'me:secret@127.0.0.1:4646' }, 'NOMAD_ADDR: "127.0.0.1:4646" is not an address'],
  [['scan'], { NOMAD_CACERT: '/no/such.pem' }, 'NOMAD_CACERT: cannot use /no/such.pem'],
  [['scan'], { NOMAD_CACERT: 'package.json' }, 'it is not a certificate in PEM form'],
  [['scan'], { NOMAD_CLIENT_CERT: 'a.pem' }, 'NOMAD_CLIENT_KEY must be set together'],
  [['scan', '--nomad-data-dir', '/no/such'], {}, '--nomad-data-dir: /no/such'],
  [['scan', '--swarm-manager', 'ssh://me@host'], {}, '--swarm-manager: "ssh://me@host" is not an address'],
  [['scan', '--source', 'mesos'], {}, '--source: "mesos" is not one of nomad, swarm, kubernetes'],
  [
    ['scan', '--nomad-token-file', 'secret'],
    {},
    '--nomad-token-file: cannot read the file. Give the path of the file, not the token',
  ],
  [['scan'], { DOCKER_HOST: 'ssh://me@host' }, 'DOCKER_HOST is not an address'],
  [['explian'], {}, 'Did you mean explain?'],
  [['explain'], {}, 'explain needs exactly one of'],
  [['explain', '--port', '80', '--pid', '1'], {}, 'explain needs exactly one of'],
  [['explain', '--port', '65536'], {}, '--port: "65536" is not a whole number up to 65535'],
  [['explain', '--ip', '10.0.0'], {}, '--ip: "10.0.0" is not an IP address'],
  [['get', '--phase', 'Gone'], {}, '--phase: "Gone" is not one of Suspected'],
  [['history', '--since', '5'], {}, '--since: "5" needs a unit'],
  [['scan', '--config', '/no/such.yaml'], {}, 'cannot read the settings in /no/such.yaml'],
])('allocgc %j with %j gives one line that names the mistake, and status 1', (args, env, named) => {
  const command = ['--import', 'tsx', 'cmd/allocgc/main.ts', ...args];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { env, encoding: 'utf8' });
  expect(stderr).toMatch(/^allocgc: [^\n]+\n$/);
  expect({ status, stdout, stderr }).toEqual({ status: 1, stdout: '', stderr: expect.stringContaining(named) });
});
