// What a release offered must still be there. test/interface/main.ts says how to record the next release.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from '@jest/globals';

const linesOf = (text: string) => text.trim().split('\n');
const groupOf = (item: string) => item.split(' ')[0];

let today: Set<string>;
beforeAll(async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import=tsx', 'test/interface/main.ts']);
  today = new Set(linesOf(stdout));
}, 300_000);

describe.each(readdirSync('test/fixtures').filter((name) => name.startsWith('interface-')))('%s', (name) => {
  const released = linesOf(readFileSync(`test/fixtures/${name}`, 'utf8'));

  test.each([...new Set(released.map(groupOf))])('no %s item is missing', (group) => {
    expect(released.filter((item) => groupOf(item) === group && !today.has(item))).toEqual([]);
  });
});
