import { expect, test } from '@jest/globals';
import { findBinds } from '../../../pkg/host/binds.ts';
import { parseMountTable } from '../../../pkg/host/mountinfo.ts';
import { processFacts } from '../../sim/listed.ts';

/** Each line is "ID PARENT DEVICE ROOT POINT". */
const table = (...lines: string[]) => parseMountTable(lines.map((line) => `${line} rw - ext4 none rw\n`).join(''));

const HOST = table(
  '1 0 8:1 / /',
  '2 1 8:2 /nomad /data',
  '3 2 8:16 / /data/csi/staging/db',
  '4 2 8:16 / /data/csi/per-alloc/a/db',
);
const CONTAINER = '10 9 0:50 / /';
const [DIRECTORY, VOLUME] = ['/data/alloc/a', '/data/csi/per-alloc/a/db'];

test.each<[string, string[], string[]]>([
  ['a task that binds a part of its directory', [CONTAINER, '11 10 8:2 /nomad/alloc/a/alloc /alloc'], [DIRECTORY]],
  ['a bind at the same path', [CONTAINER, '11 10 8:2 /nomad/alloc/a /data/alloc/a'], [DIRECTORY]],
  ['a bind of a deleted directory', [CONTAINER, '11 10 8:2 /nomad/alloc/a//deleted /alloc'], [DIRECTORY]],
  ['a task whose root lies in its directory', ['10 9 8:2 /nomad/alloc/a/task /'], [DIRECTORY]],
  ['a task that binds its volume', [CONTAINER, '11 10 8:16 / /db'], [VOLUME]],
  ['a task that binds a folder of its volume', [CONTAINER, '11 10 8:16 /sub /db'], [VOLUME]],
  ['a neighbour whose name begins the same', [CONTAINER, '11 10 8:2 /nomad/alloc/ab/alloc /alloc'], []],
  ['the same path in another file system', [CONTAINER, '11 10 8:20 /nomad/alloc/a /alloc'], []],
  [
    "a CSI plugin's view of the parent directory",
    [CONTAINER, '11 10 8:2 /nomad/csi /csi', '12 11 8:16 / /csi/staging/db', '13 11 8:16 / /csi/per-alloc/a/db'],
    [],
  ],
  [
    "a monitoring agent's view of the host, with a mount that the host no longer has",
    [CONTAINER, '11 10 8:1 / /host', '12 11 8:2 /nomad /host/data', '13 12 8:2 /nomad/alloc/a/x /host/data/alloc/a/y'],
    [],
  ],
])('%s', (_, mounts, used) => {
  const processes = [processFacts(7, 0, '/bin/app')];
  const binds = findBinds(HOST, [{ processes, mounts: table(...mounts) }]);
  expect([DIRECTORY, VOLUME].filter((path) => binds.usersOf(path).length > 0)).toEqual(used);
});
