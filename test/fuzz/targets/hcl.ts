import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { stringsOf } from '../../../pkg/source/nomad/hcl.ts';
import { mutatedText } from '../mutate.ts';
import { assertSame, forAll, type Target, unlessRefused } from '../property.ts';
import { textWith } from '../text.ts';

const SYNTAX = ['{', '}', '[', '=', '/*', '*/', '//', '<<EOT\n', 'EOT', 'a {', ' data_dir = "/forged" '];
const text = textWith(...SYNTAX);
const line = text.map((one) => one.replaceAll('\n', ''));

/** What holds no string of the configuration, however much it looks like one. */
const filler = fc.oneof(
  fc.constantFrom('', 'enabled = true', 'port = 4646', 'servers = ["a", "b",]'),
  fc.tuple(fc.constantFrom('#', '//'), line).map((parts) => parts.join('')),
  text.map((one) => `/* ${one.replaceAll('*/', '* /')} */`),
  fc.array(line, { maxLength: 2 }).map((lines) => `script = <<EOT\n${lines.map((one) => `echo ${one}\n`).join('')}EOT`),
);

const settings = fc.uniqueArray(
  fc.record({
    blocks: fc.subarray(['client', 'plugin', 'config']),
    key: fc.constantFrom('data_dir', 'state_dir', 'Alloc_Dir', 'socket_path'),
    // In HCL, `${` begins an expression, in which quotes do not end the string.
    value: text.map((one) => one.replaceAll('${', '$ {')),
    filler,
  }),
  { selector: ({ key }) => key },
);

const JOB = readFileSync(new URL('../../../deploy/nomad/allocgc.nomad.hcl', import.meta.url), 'utf8');
const JSON_CONFIG = JSON.stringify({ data_dir: '/opt/nomad', client: { enabled: true, servers: ['a'] } }, null, 2);

export const hcl: Target = {
  'every string of HCL or JSON reads back, and no comment or script is taken for one': forAll(
    fc.tuple(settings, fc.constantFrom('\n', '\r\n')),
    ([all, newline]) => {
      const expected = all.map(({ blocks, key, value }) => [[...blocks, key.toLowerCase()].join('.'), value]);
      const asHcl = all.map(({ blocks, key, value, filler: other }) =>
        blocks.reduceRight((inner, name) => `${name} {\n${inner}}\n`, `${other}\n${key} = ${JSON.stringify(value)}\n`),
      );
      const asJson = all.map(({ blocks, key, value }) =>
        blocks.reduceRight((inner, name) => `"${name}": [{${inner}}]`, `"${key}": ${JSON.stringify(value)}`),
      );
      for (const file of [asHcl.join(''), `{\n${asJson.join(',\n')}\n}`])
        assertSame([...stringsOf(file.replaceAll('\n', newline))], expected);
    },
  ),

  'a damaged file is refused with its line, or else each plain string that is read is in it': forAll(
    mutatedText([JOB, JSON_CONFIG], ...SYNTAX),
    (file) => {
      const strings = unlessRefused(/^line \d+ |^it ends in the middle/, () => stringsOf(file)) ?? [];
      if (!file.includes('\\')) for (const [, value] of strings) assert.ok(file.includes(`"${value}"`), value);
    },
  ),
};
