// npm run docs [-- --check]
import { readFileSync, writeFileSync } from 'node:fs';
import { generatedPages } from './reference.ts';

for (const [path, text] of await generatedPages()) {
  if (!process.argv.includes('--check')) writeFileSync(path, text);
  else if (readFileSync(path, 'utf8') !== text) {
    console.error(`${path} has drifted from the code: run \`npm run docs\``);
    process.exitCode = 1;
  }
}
