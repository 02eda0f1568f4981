import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, jest, test } from '@jest/globals';
import { hostAt } from '../../../pkg/host/host.ts';

const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'allocgc-')));
afterAll(() => fs.rmSync(scratch, { recursive: true }));

// The end-to-end suite meets this race by chance, on real mounts. Here it is forced, at its worst moment.
test('rule 7: a directory that turns into a link just before it is entered is not followed', async () => {
  for (const name of ['target/inner', 'outside']) fs.mkdirSync(join(scratch, name), { recursive: true });
  fs.writeFileSync(join(scratch, 'outside/precious'), '');
  const open: typeof fs.promises.open = (path, flags) => {
    if (String(path).endsWith('/inner')) {
      fs.rmdirSync(path);
      fs.symlinkSync(join(scratch, 'outside'), path);
    }
    return fs.promises.open(path, flags);
  };
  jest.unstable_mockModule('node:fs/promises', () => ({ ...fs.promises, open }));
  const { removeTree } = await import('../../../pkg/host/remove-tree.ts');

  await expect(removeTree(hostAt(''), join(scratch, 'target'), new AbortController().signal)).rejects.toThrow(
    'ENOTDIR',
  );
  expect(fs.lstatSync(join(scratch, 'target/inner')).isSymbolicLink()).toBe(true);
  expect(fs.readdirSync(join(scratch, 'outside'))).toEqual(['precious']);
});
