import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { GROUPS } from '../../../cmd/allocgc/commands.ts';
import type { RuleFile } from '../../lab/prometheus.ts';

const { groups }: RuleFile = parse(readFileSync('deploy/prometheus/alerts.yaml', 'utf8'));
const readOnly = GROUPS['Inspect:'].map(({ usage }) => `allocgc ${usage.split(' ')[0]}`);

test.each(groups.flatMap(({ rules }) => rules))('$alert gives a first command, which changes nothing', (rule) => {
  const [, command] = /\. First run `(\w+ \w+)[^`]*`/.exec(rule.annotations.summary) ?? [];
  expect([...readOnly, 'kubectl get']).toContain(command);
});
