import assert from 'node:assert/strict';
import fc from 'fast-check';
import { parseMountTable } from '../../../pkg/host/mountinfo.ts';
import { mutatedText, sample } from '../mutate.ts';
import { assertSame, forAll, type Target, unlessRefused } from '../property.ts';
import { textWith } from '../text.ts';

const SYNTAX = ['-', ' - tmpfs ', '\\134', '\\0', '040', '//deleted', '/', '\n1 1 0:7 / /a rw - tmpfs tmpfs rw\n'];
const text = textWith(...SYNTAX);
const path = text.map((name) => `/${name}`);

/** As the kernel prints a path. In a source and a type it also escapes `#`. */
const escaped = (field: string, these = /[ \t\n\\]/g) =>
  field.replace(these, (c) => `\\${c.charCodeAt(0).toString(8).padStart(3, '0')}`);

const mount = fc.record({
  entry: fc.record({
    id: fc.nat(),
    parent: fc.nat(),
    device: fc.tuple(fc.nat(4095), fc.nat(2 ** 20)).map((numbers) => numbers.join(':')),
    root: fc.oneof(path, fc.constantFrom('/', 'net:[4026532311]', '/../..')),
    point: path,
    // Whoever mounts a FUSE file system chooses the second part.
    type: fc.oneof(
      fc.constantFrom('tmpfs', 'nsfs', 'ext4'),
      text.map((name) => `fuse.${name}`),
    ),
  }),
  tags: fc.subarray(['shared:1', 'master:2', 'propagate_from:3', 'unbindable']),
  source: text,
  options: text,
});

export const mountinfo: Target = {
  'every mount reads back as the kernel was given it': forAll(fc.array(mount), (mounts) => {
    const lines = mounts.map(({ entry: { id, parent, device, root, point, type }, tags, source, options }) => {
      const last = [type, source, `rw,lowerdir=${options}`].map((field) => escaped(field, /[ \t\n\\#]/g));
      return `${[id, parent, device, escaped(root), escaped(point), 'rw,relatime', ...tags, '-', ...last].join(' ')}\n`;
    });
    assertSame(
      parseMountTable(lines.join('')),
      mounts.map(({ entry }) => entry),
    );
  }),

  'a damaged table is refused, or else no line is passed over': forAll(
    mutatedText([sample('mountinfo')], ...SYNTAX),
    (table) => {
      const mounts = unlessRefused(/^the mount table has an unreadable line/, () => parseMountTable(table));
      if (!mounts) return;
      const lines = table.split('\n').filter(Boolean);
      assert.equal(mounts.length, lines.length);
      for (const [i, { id, point }] of mounts.entries()) {
        const fields = lines[i].split(' ');
        assert.equal(id, Number(fields[0]));
        if (!fields[4].includes('\\')) assert.equal(point, fields[4]);
      }
    },
  ),
};
