// guarded-removal.js DIR: seeded properties of directory removal, on real directories and mounts. For a lab host only.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import fc from 'fast-check';
import 'tsx';

const { hostAt } = await import('../../pkg/host/host.ts');
const { removeTree } = await import('../../pkg/host/remove-tree.ts');

const SEED = 20_260_101;
const root = process.argv[2];
const [target, outside, stash] = ['target', 'outside', 'stash'].map((name) => `${root}/${name}`);

const join = (path, name) => Buffer.concat([Buffer.from(path), Buffer.from('/'), name]);
const names = fc.oneof(
  fc
    .constantFrom('a', 'b', '-rf', '* ?', 'new\nline', '...', ' ', '\\040', '$(id)', 'x'.repeat(200), '日本')
    .map((text) => Buffer.from(text)),
  fc.constant(Buffer.from([0xff, 0xfe, 0x41])),
);
const kinds = [
  'file',
  'hard link',
  'link to a file',
  'link to a directory',
  'dangling link',
  'directory',
  'directory',
  'up',
];
const trees = fc.array(fc.record({ kind: fc.constantFrom(...kinds), name: names }), {
  minLength: 3,
  maxLength: 30,
  size: 'max',
});

/** All that can change about what lies outside, but for link counts. */
const describe = (path) => {
  const { mode, uid, size, mtimeMs } = fs.lstatSync(path);
  const content = fs.lstatSync(path).isDirectory()
    ? fs.readdirSync(path).map((name) => [name, describe(`${path}/${name}`)])
    : fs.readFileSync(path, 'utf8');
  return { mode, uid, size, mtimeMs, content };
};

/** Builds the target beside things that must not change, and returns its directories. */
function build(entries) {
  for (const path of [target, outside, stash]) fs.rmSync(path, { recursive: true, force: true });
  for (const path of [target, stash, `${outside}/a`, `${outside}/b`]) fs.mkdirSync(path, { recursive: true });
  for (const name of ['precious', 'a/a', 'a/b', 'b/a', '-rf'])
    fs.writeFileSync(`${outside}/${name}`, name, { mode: 0o444 });
  const directories = [];
  const path = [Buffer.from(target)];
  for (const { kind, name } of entries) {
    const at = join(path.at(-1), name);
    if (kind === 'up' && path.length > 1) path.pop();
    else if (fs.lstatSync(at, { throwIfNoEntry: false }) || at.length > 3000) continue;
    else if (kind === 'directory')
      [path, directories].forEach((list) => list.push((fs.mkdirSync(at, { recursive: true }), at)));
    else if (kind === 'hard link') fs.linkSync(`${outside}/precious`, at);
    else if (kind === 'file' || kind === 'up') fs.writeFileSync(at, 'x');
    else
      fs.symlinkSync({ 'link to a file': `${outside}/precious`, 'link to a directory': outside }[kind] ?? '/none', at);
  }
  return directories;
}

/** Binds the outside over a directory, through a descriptor because its name need not be text. */
function bindOutside(directory) {
  const fd = fs.openSync(directory, 'r');
  execFileSync('mount', ['--no-canonicalize', '--bind', outside, '/proc/self/fd/3'], {
    stdio: ['ignore', 'ignore', 'inherit', fd],
  });
  fs.closeSync(fd);
  return () => {
    const mounted = fs.openSync(directory, 'r');
    execFileSync('umount', ['--no-canonicalize', '--lazy', '/proc/self/fd/3'], {
      stdio: ['ignore', 'ignore', 'inherit', mounted],
    });
    fs.closeSync(mounted);
  };
}

/** Removes the target, and runs `meddle` at the n-th turn of the event loop, between two of the removal's own calls. */
async function remove(turns = Infinity, meddle = () => undefined) {
  let ended = false;
  const turn = (left) => ended || (left === 0 ? meddle() : setImmediate(turn, left - 1));
  const removal = removeTree(hostAt(''), target, new AbortController().signal);
  if (turns < Infinity) turn(turns);
  const error = await removal.then(
    () => undefined,
    (thrown) => thrown,
  );
  ended = true;
  return error;
}

const seen = { removed: 0, refused: 0, swapped: 0, mountedMeanwhile: 0 };
const check = (numRuns, act) =>
  fc.assert(
    fc.asyncProperty(trees, fc.nat(), fc.nat(60), async (entries, pick, turns) => {
      const directories = build(entries);
      const before = describe(outside);
      await act(directories[pick % directories.length] ?? Buffer.from(target), turns);
      assert.deepEqual(describe(outside), before);
    }),
    { seed: SEED, numRuns },
  );
const isDirectory = (path) => fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory();

await check(150, async () => {
  assert.equal(await remove(), undefined);
  assert.equal(fs.existsSync(target), false);
  seen.removed++;
});

await check(40, async (directory) => {
  const unmount = bindOutside(directory);
  const entries = fs.readdirSync(target, 'buffer');
  const error = await remove();
  const left = fs.readdirSync(target, 'buffer');
  unmount();
  assert.match(String(error), /is a mount point/);
  assert.deepEqual(left, entries);
  seen.refused++;
});

await check(400, (directory, turns) =>
  remove(turns, () => {
    try {
      fs.renameSync(directory, `${stash}/moved`);
      fs.symlinkSync(outside, directory);
      seen.swapped++;
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
  }),
);

await check(60, async (directory, turns) => {
  let unmount;
  await remove(turns, () => {
    // A call that is already under way may still take the directory from under the mount command.
    if (isDirectory(directory) && fs.readdirSync(directory).length > 1) unmount = bindOutside(directory);
  });
  unmount?.();
  if (unmount) seen.mountedMeanwhile++;
});

console.log(JSON.stringify(seen));
