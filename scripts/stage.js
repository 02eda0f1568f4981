// node scripts/stage.js DIR: copies the built program and the libraries that it runs on to DIR. It needs only Node.
import { chmodSync, cpSync, existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';

// The lock file lists nested libraries on their own. Nomad unpacks no archive of more than 4,096 files.
const UNNEEDED =
  /(^|\/)node_modules$|^(tests?|docs?|examples?|benchmarks?|\.github)$|\.(map|[cm]?ts|node)$|^(readme|changelog|history)[^/]*$/i;

const [target] = process.argv.slice(2);
const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
const libraries = Object.entries(packages)
  .filter(([path, { dev, optional }]) => path !== '' && !dev && !optional && !path.includes('@types/'))
  .map(([path]) => path);

for (const path of ['package.json', 'LICENSE', 'dist', ...libraries]) {
  if (!existsSync(path)) throw new Error(`${path} is missing: run npm ci`);
  const filter = (file) => !UNNEEDED.test(relative(path, file));
  cpSync(path, join(target, path), { recursive: true, filter });
}
chmodSync(join(target, 'dist/cmd/allocgc/main.js'), 0o755);
