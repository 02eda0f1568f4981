import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { cacheOf, loaderIn, scriptOf } from '../../../cmd/allocgc/compiled.ts';

let folder: string;
beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), 'allocgc-compiled-'))));
afterEach(() => rmSync(folder, { recursive: true }));

const giving = (word: string) => Buffer.from(`module.exports = '${word}';`);
const write = (name: string, contents: Buffer | string) => writeFileSync(join(folder, name), contents);

/** A cache that says it is for one text, and holds the code of another, shows whether it was used. */
const cacheFor = (said: Buffer, held: Buffer) => cacheOf(said, scriptOf('elsewhere.js', held));

test('a file runs from the code that was compiled for it', () => {
  write('a.js', giving('text'));
  write('a.js.cache', cacheFor(giving('text'), giving('code')));
  expect(loaderIn(folder)('./a.js')).toBe('code');
});

test('a file that was changed runs as it is now, also when its length is the same', () => {
  write('a.js', giving('new'));
  write('a.js.cache', cacheFor(giving('old'), giving('old')));
  expect(loaderIn(folder)('./a.js')).toBe('new');
});

test('a file without a cache runs once, and nothing is written', () => {
  write('a.js', "module.exports = { base: require('node:path').basename(__filename) };");
  write('b.js', "module.exports = require('./a.js');");
  const load = loaderIn(folder);
  expect(load('./b.js')).toBe(load('./a.js'));
  expect(load('./a.js')).toEqual({ base: 'a.js' });
  expect(readdirSync(folder).sort()).toEqual(['a.js', 'b.js']);
});
