import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseAllDocuments } from 'yaml';
import { loadConfig } from '../../../pkg/config/load.ts';
import { type Key, SETTINGS, variableOf } from '../../../pkg/config/settings.ts';
import { CHART, HELM } from '../../lab/chart.ts';
import { scratchFile } from '../../unit/scratch.ts';

const helm = (chart: string, values: object, ...flags: string[]) =>
  spawnSync(HELM, ['template', 'allocgc', chart, '--values=-', ...flags], {
    input: JSON.stringify(values),
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
const render = (values: object, ...flags: string[]) => helm(CHART, values, '--set=image.repository=allocgc', ...flags);

function objectsOf(kind: string, values: object, ...flags: string[]) {
  const { status, stdout, stderr } = render(values, ...flags);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  return parseAllDocuments(stdout)
    .map((one) => one.toJS())
    .filter((one) => one?.kind === kind);
}

test('a digest replaces the tag', () => {
  const digest = `sha256:${'a'.repeat(64)}`;
  expect(render({ image: { tag: '1', digest } }).stdout.match(/(?<= image: ).*/g)).toEqual(
    Array(2).fill(`"allocgc@${digest}"`),
  );
  expect(render({ image: { digest: 'latest' } })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('digest'),
  });
});

test("no node matches both DaemonSets, and none matches either without the agent's affinity", () => {
  const [zone, name] = [
    { key: 'zone', operator: 'Exists' },
    { key: 'metadata.name', operator: 'In', values: ['n'] },
  ];
  const required = (...nodeSelectorTerms: object[]) => ({
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  });
  const not = (key: string) => ({ key, operator: 'NotIn', values: ['y'] });
  const affinities = (values: object) => objectsOf('DaemonSet', values).map(({ spec }) => spec.template.spec.affinity);
  const affinity = required({ matchExpressions: [zone] }, { matchFields: [name] });
  const enforceOn = { a: 'y', b: 'y' };
  expect(affinities({ agent: { affinity } })).toEqual([affinity]);
  expect(affinities({ enforceOn })).toEqual([
    required({ matchExpressions: [not('a')] }, { matchExpressions: [not('b')] }),
    undefined,
  ]);
  expect(affinities({ agent: { affinity }, enforceOn })).toEqual([
    required(
      ...['a', 'b'].map((key) => ({ matchExpressions: [zone, not(key)] })),
      ...['a', 'b'].map((key) => ({ matchFields: [name], matchExpressions: [not(key)] })),
    ),
    affinity,
  ]);
});

test('the quota names only the system classes that are used', () => {
  const classes = (values: object) =>
    objectsOf('ResourceQuota', values).map(({ spec }) => spec.scopeSelector.matchExpressions[0].values);
  expect(classes({ controller: { priorityClassName: 'system-cluster-critical' } })).toEqual([
    ['system-node-critical', 'system-cluster-critical'],
  ]);
  expect([classes({ agent: { priorityClassName: 'high' } }), classes({ priorityQuota: { enabled: false } })]).toEqual([
    [],
    [],
  ]);
});

test.each([
  ['1.30.9', false],
  ['1.31.0-gke.1', true],
])('on Kubernetes %s, selectable fields are %s', (version, has) => {
  expect(render({}, `--kube-version=${version}`).stdout.includes('selectableFields')).toBe(has);
});

describe('settings', () => {
  test.each([
    [{ settings: { grace: '2min' } }, '/settings/grace'],
    [{ settings: { interval: '8d' } }, 'settings.interval: "8d" is not a duration between 100ms and 7d'],
    [{ controller: { settings: { leaseDuration: '1s' } } }, 'is not a duration between 3000ms'],
  ])('%j is refused', (values, message) => {
    expect(render(values)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
  });

  const schema = JSON.parse(readFileSync(`${CHART}/values.schema.json`, 'utf8')).properties.settings;
  const PIECES = {
    duration: [
      '0',
      '1',
      '7',
      '99',
      '168',
      '2999',
      '.',
      '.5',
      'ms',
      's',
      'm',
      'h',
      'd',
      '1s',
      '7d',
      '0.1s',
      'min',
      'S',
      '-',
    ],
    number: ['0', '1', '9', '000', '999999', '1000000', '-', '.', 'e'],
    other: ['a', 'a', 'b', 'team', '=', '=', 'é', '日', '1', '/', 'unix://', ...'.-_:*#"“[]$;(!\u200b\u3164'],
  };
  function casesFor(key: Key): { key: Key; value: unknown }[] {
    const { choices, form } = SETTINGS[key].parse;
    const pieces = choices ? [...choices, choices[0].toUpperCase(), 'x', ','] : (PIECES[form!.is] ?? PIECES.other);
    const text = fc
      .array(fc.constantFrom(...pieces, ',', ' ', ' ', '\u00a0', '\n'), { maxLength: 5 })
      .map((some) => some.join(''));
    const value = fc.oneof(text, text, text, fc.array(text, { maxLength: 3 }));
    const values = [0, 1, -1, 1_000_000, 1_000_001, ...fc.sample(value, { seed: 1, numRuns: 300 })];
    return values.map((one) => ({ key, value: one }));
  }

  function isAcceptedByProgram(key: Key, text: string): boolean {
    try {
      return Boolean(loadConfig({}, { [variableOf(key)]: text }));
    } catch {
      return false;
    }
  }

  // Helm stops at a chart's first refusal. So a chart that has only the real checks judges all cases at once.
  test('the chart accepts exactly the values that the program accepts', () => {
    const cases = (Object.keys(schema.properties) as Key[]).flatMap(casesFor);
    const chart = dirname(scratchFile('Chart.yaml', readFileSync(`${CHART}/Chart.yaml`, 'utf8')));
    for (const path of ['templates/_settings.tpl', 'generated/settings.json'])
      cpSync(`${CHART}/${path}`, `${chart}/${path}`);
    const template = `{{ $rules := .Files.Get "generated/settings.json" | fromJson }}results:
      {{- range .Values.cases }}{{ range $key, $value := . }}
      {{- $text := include "allocgc.settingText" $value }}{{ $rule := get $rules $key }}
      - ["{{ b64enc $text }}", {{ and $text $rule (include "allocgc.breaksRule" (dict "text" $text "rule" $rule)) | not }}]
      {{- end }}{{ end }}`;
    writeFileSync(`${chart}/templates/results.yaml`, template);
    const values = { cases: cases.map(({ key, value }) => ({ [key]: value })) };
    const { stdout, stderr } = helm(chart, values);
    expect(stderr).toBe('');
    const { results } = parseAllDocuments(stdout)[0].toJS();
    writeFileSync(`${chart}/values.schema.json`, JSON.stringify({ properties: { cases: { items: schema } } }));
    const refused = new Set([...helm(chart, values).stderr.matchAll(/at '\/cases\/(\d+)/g)].map(([, i]) => Number(i)));

    const judged = cases.map((one, i) => ({
      ...one,
      chart: results[i][1] && !refused.has(i),
      program: isAcceptedByProgram(one.key, Buffer.from(results[i][0], 'base64').toString()),
    }));
    expect(judged.filter(({ chart, program }) => chart !== program)).toEqual([]);
    const accepted = judged.filter(({ program }) => program).length;
    expect(Math.min(accepted, cases.length - accepted, refused.size)).toBeGreaterThan(cases.length / 5);
  }, 180_000);
});
