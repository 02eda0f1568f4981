import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { loadConfig } from '../../../pkg/config/load.ts';
import { CHART, HELM } from '../../lab/chart.ts';

const render = (input: string) =>
  spawnSync(HELM, ['template', CHART, '--set=image.repository=allocgc', '--values=-'], { input, encoding: 'utf8' });

/** The settings of the agent and of the controller, from every variable that the chart gives them. */
const configsOf = (values: string) =>
  parseAllDocuments(render(values).stdout)
    .flatMap((one) => one.toJS()?.spec?.template?.spec.containers ?? [])
    .map(({ env }: { env: { name: string; value?: string }[] }) =>
      env.map(({ name, value = 'from-the-pod' }) => [name, value.replace(/\$\(\w+_IP\)/, '::1')]),
    )
    .map((variables) => loadConfig({}, Object.fromEntries(variables)));

test.each([
  ['exemptJobs: [postgres, redis]', { exemptJobs: ['postgres', 'redis'] }],
  ["exemptJobs: '[postgres]'", { exemptJobs: ['postgres'] }],
  ['exemptJobs: 20240101', { exemptJobs: ['20240101'] }],
  ['exemptNamespaces: [“a”, “b”]', { exemptNamespaces: ['a', 'b'] }],
  ['exemptLabels: [team=data platform, b]', { exemptLabels: [{ key: 'team', value: 'data platform' }, { key: 'b' }] }],
])("the chart's setting %s reaches both programs", (setting, expected) => {
  expect(configsOf(`settings:\n  ${setting}\n`)).toMatchObject([expected, expected]);
});

test.each(['exemptJobs:\n    -postgres', 'exemptNamespaces: [prod-*]'])(
  'the chart refuses the setting %j',
  (setting) => {
    expect(render(`settings:\n  ${setting}\n`)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('is not a list of exact names'),
    });
  },
);
