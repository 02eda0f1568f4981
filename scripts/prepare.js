// Builds after `npm ci`, and for an install from a git URL. In a global one of those, npm fetches no bundler.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const npm = (...args) => execFileSync('npm', [...args, '--global=false', '--prefix=.'], { stdio: ['ignore', 2, 2] });
if (!['esbuild', 'rollup'].every((name) => existsSync(`node_modules/${name}`)))
  npm('ci', '--include=dev', '--ignore-scripts');
npm('run', 'build');
