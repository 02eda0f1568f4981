import { describe, expect, test } from '@jest/globals';
import { addVariables, loadConfig } from '../../../pkg/config/load.ts';
import { scratchFile } from '../scratch.ts';

const fromYaml = (text: string) => loadConfig({ config: scratchFile('config.yaml', text) }, {});

function fromEnvFile(text: string, env: NodeJS.ProcessEnv = {}) {
  addVariables(env, scratchFile('agent.env', text));
  return loadConfig({}, env);
}

const LISTS = [
  'a,b',
  ' a , b ,',
  '[a,b]',
  '[ a, b ]',
  '"a","b"',
  "'a', 'b'",
  '["a", "b"]',
  '"a,b"',
  '“a”,“b”',
  '‘a, b’',
  '„a“,«b»',
  'a,"b"',
  '[a,b',
];

describe.each([
  ['exemptNamespaces', 'ALLOCGC_EXEMPT_NAMESPACES', ['a', 'b']],
  ['exemptJobs', 'ALLOCGC_EXEMPT_JOBS', ['a', 'b']],
  ['exemptLabels', 'ALLOCGC_EXEMPT_LABELS', [{ key: 'a' }, { key: 'b' }]],
] as const)('%s', (key, variable, both) => {
  const everywhere = (text: string) => [
    () => loadConfig({ [key]: text }, {}),
    () => loadConfig({}, { [variable]: text }),
    () => fromEnvFile(`${variable}=${text}\n`),
    () => fromYaml(`${key}: ${JSON.stringify(text)}\n`),
  ];

  test.each(LISTS)('%s is two exemptions, wherever it is given', (text) => {
    for (const load of everywhere(text)) expect(load()[key]).toEqual(both);
  });

  test.each([
    ['-a', 'a space must follow each dash'],
    ['--dry-run', 'an item begins with a dash'],
    ['a b', 'put commas between'],
    ['"a" "b"', 'put commas between'],
    ['a;b', 'put commas between'],
    ['a|b', 'put commas between'],
    ['a#b', 'A comment needs a line of its own'],
    ['a*', 'patterns are not supported'],
    ['^a', 'patterns are not supported'],
    ['${JOBS}', 'a variable that was not expanded'],
    ['{{jobs}}', 'a variable that was not expanded'],
    ['web.web[0]', "it is an allocation's name"],
    ['{a,b}', 'the character {'],
    ['(a)', 'the character ('],
    ['<a>', 'the character <'],
    ['a.', 'the character .'],
    ['a/', 'the character /'],
    ['a\\', 'the character \\'],
    ['a，b', 'U+FF0C'],
    ['my–db', 'U+2013'],
    ['a\u200b', 'U+200B'],
    ['a\ufe0f', 'U+FE0F'],
  ])('%j is refused with its cause, wherever it is given', (text, cause) => {
    for (const load of everywhere(text)) expect(load).toThrow(cause);
  });

  test.each([
    `export\t${variable}=a,b`,
    `export  ${variable} = "a, b" # why`,
    `; a comment for systemd\n${variable}="a","b" # why`,
    `A=1\r${variable}=a,b\r`,
    `${variable}=\n${variable}=a,b`,
  ])('the file of variables %j is understood', (text) => expect(fromEnvFile(text)[key]).toEqual(both));

  test('a line that systemd has misread is refused, although its variable is set', () => {
    expect(() => fromEnvFile(`${variable}="a" "b"`, { [variable]: 'ab' })).toThrow(`agent.env:1: ${variable}: `);
  });

  test('an empty variable does not hide the line in the file', () => {
    expect(fromEnvFile(`${variable}=a,b`, { [variable]: '' })[key]).toEqual(both);
  });

  test.each([
    [`${variable}=a\n${variable}=b`, `agent.env:2: ${variable} is set twice`],
    [`${variable}=a,\\\nb`, 'the character \\ is not allowed there'],
    [`NOMAD_REGION=eu ${variable}=a`, 'agent.env:1: each variable needs a line of its own'],
    [`${variable.toLowerCase()}=a`, `The nearest is ${variable}.`],
    [`${variable.replace('ALLOCGC_', '')}=a`, `The nearest is ${variable}.`],
    [`${key}=a`, `agent.env:1: unknown variable ${key}. The nearest is ${variable}.`],
  ])('the file of variables %j is refused with its cause', (text, cause) => {
    expect(() => fromEnvFile(text)).toThrow(cause);
  });

  test.each([
    `${key}:\n  - “a”\n  - ‘b’`,
    `${key}: [“a”, “b”]`,
    `${key}:\n  - a, b`,
    `# why\r${key}: [a, b]\r`,
    `${key}:\n  - [a, b]`,
  ])('the YAML %j is understood', (text) => expect(fromYaml(text)[key]).toEqual(both));

  test.each([
    [`${key}:\n  -a`, 'a space must follow each dash'],
    [`${key}:\n  - a\n    -b`, 'a space must follow each dash'],
    [`${key}: |\n  a\n  b`, 'put commas between'],
    [`${key}: !a`, 'takes a value, or a list of values'],
    [`${key}: [&a ]`, 'takes a value, or a list of values'],
    [`${key}: {a, b}`, 'takes a value, or a list of values'],
    [`mode: report\n---\n${key}: [a]`, 'multiple documents'],
  ])('the YAML %j is refused with its cause', (text, cause) => expect(() => fromYaml(text)).toThrow(cause));

  test.each([variable.slice(0, -1), variable.replace('ALLOCGC', 'ALLOC_GC'), variable.replaceAll('_', '-')])(
    'the variable %s is refused, and the nearest is named',
    (name) => {
      expect(() => loadConfig({}, { [name]: 'a' })).toThrow(`unknown variable ${name}. The nearest is ${variable}.`);
    },
  );
});

test('names that schedulers give are taken as they are', () => {
  const jobs = ['web_1', 'my.job', 'backup/periodic-17', 'app:v2', 'größe', '007', '_x'];
  expect(loadConfig({ exemptJobs: jobs.join() }, {}).exemptJobs).toEqual(jobs);
  expect(() => loadConfig({ exemptNamespaces: 'prod/db' }, {})).toThrow('the character /');
});

test.each([
  ['app.kubernetes.io/name=db', { key: 'app.kubernetes.io/name', value: 'db' }],
  ['keep = "yes"', { key: 'keep', value: 'yes' }],
  ['["keep"=“yes”]', { key: 'keep', value: 'yes' }],
  ['team="data platform"', { key: 'team', value: 'data platform' }],
  ['url=https://a/b?c=d', { key: 'url', value: 'https://a/b?c=d' }],
  ['keep=', { key: 'keep' }],
])('the label %s is understood', (text, label) => {
  expect(loadConfig({ exemptLabels: text }, {}).exemptLabels).toEqual([label]);
});

test('an item of a YAML list is one label, also with a space in its value', () => {
  expect(fromYaml('exemptLabels: [team=data platform]').exemptLabels).toEqual([
    { key: 'team', value: 'data platform' },
  ]);
  expect(() => fromYaml('exemptLabels:\n  - a=b\n    -c=d')).toThrow('a space must follow each dash');
  expect(() => fromYaml('exemptLabels:\n  - keep: yes')).toThrow('such as [keep, team=data]');
});

test.each([
  ['keep=true debug', 'put a comma between two labels'],
  ['"a=b c=d"', 'put commas between'],
  ['a=b;c=d', 'put commas between'],
  ['keep=true # why', 'A comment needs a line of its own'],
  ['keep: true', 'put = between a key and its value'],
  ['keep==true', 'the character ='],
  ['keep=true\u200b', 'U+200B'],
  ['=true', 'it has no key'],
])('the label %j is refused with its cause', (text, cause) => {
  expect(() => loadConfig({ exemptLabels: text }, {})).toThrow(cause);
});

test('the variables that the chart and Kubernetes set are no mistakes, and any other of ours is', () => {
  const links = ['SERVICE_HOST', 'SERVICE_PORT', 'SERVICE_PORT_METRICS', 'PORT', 'PORT_9753_TCP', 'PORT_9753_TCP_ADDR'];
  const names = ['ALLOCGC_POD_UID', ...links.flatMap((link) => [`ALLOCGC_${link}`, `ALLOCGC_CONTROLLER_${link}`])];
  const env = { ...Object.fromEntries(names.map((name) => [name, '1'])), EXEMPT_JOBS: 'of another program' };
  expect(loadConfig({}, { ...env, ALLOCGC_CONFIG: scratchFile('config.yaml', 'grace: 1s') }).grace).toBe(1000);
  expect(() => loadConfig({}, { ALLOCGC_GRACE_PERIOD: '1h' })).toThrow('The nearest is ALLOCGC_GRACE.');
});

test('exemptions in a file with nearly the usual name are not passed over', () => {
  const usual = scratchFile('agent.yaml', 'mode: enforce');
  scratchFile('agent.yml', '# exemptJobs: [postgres]');
  expect(loadConfig({}, {}, usual).mode).toBe('enforce');
  const config = scratchFile('agent.yml', 'exemptJobs: [postgres]');
  expect(() => loadConfig({}, {}, usual)).toThrow('agent.yml has exemptions, but allocgc does not read that file');
  expect(loadConfig({ config }, {}, usual).exemptJobs).toEqual(['postgres']);
});

test.each(['db(eu)', 'r&d', 'shard=1', 'db~old', 'café'])('%s is a job that Nomad allows, and can be exempt', (job) => {
  expect(loadConfig({ exemptJobs: job }, {}).exemptJobs).toEqual([job]);
});
