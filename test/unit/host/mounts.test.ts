import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseMountTable } from '../../../pkg/host/mountinfo.ts';
import { hostile, SEEDED } from '../hostile.ts';

describe('the mount table', () => {
  const escaped = (path: string) =>
    path.replace(/[ \t\n\\]/g, (c) => `\\${c.charCodeAt(0).toString(8).padStart(3, '0')}`);

  test('any mount point comes back as it was', () => {
    fc.assert(
      fc.property(fc.array(fc.tuple(hostile, fc.subarray(['shared:1', 'master:2']))), (mounts) => {
        const lines = mounts.map(([name, tags], id) =>
          [id, 1, '0:7', '/', escaped(`/${name}`), 'rw', ...tags, '-', 'tmpfs', escaped(name), 'rw\n'].join(' '),
        );
        expect(parseMountTable(lines.join(''))).toMatchObject(
          mounts.map(([name], id) => ({ id, point: `/${name}`, type: 'tmpfs' })),
        );
      }),
      SEEDED,
    );
  });

  test('a line that cannot be read is refused, not passed over', () => {
    expect(() => parseMountTable('1 1 0:7 / /a rw - tmpfs tmpfs rw\n2 1 0:7 / /b\n')).toThrow('unreadable line: 2 1');
  });
});
