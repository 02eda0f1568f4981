import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { transformSync } from '@swc/core';
import { build, type Plugin } from 'esbuild';

/**
 * On Node 20, `{ ...a, newKey }` is many times slower than `Object.assign`, and so is the code that reads the result.
 * The two differ only for an own key named `__proto__`, which no history has.
 */
const withoutSpreads = (code: string): string =>
  transformSync(code, {
    swcrc: false,
    env: { targets: { node: '20' }, include: ['transform-object-rest-spread'] },
    jsc: { assumptions: { setSpreadProperties: true, objectRestNoSymbols: true } },
  }).code;

/** The model stands in for Docker, and this library would double the bundle. */
const withoutDockerode: Plugin = {
  name: 'without-dockerode',
  setup: (bundler) => bundler.onLoad({ filter: /\/node_modules\/dockerode\// }, () => ({ contents: '' })),
};

/** Bundles worker.ts with the product, and returns the file. tsx would rename each closure every time it is made. */
export async function bundleWorker(folder: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL('worker.ts', import.meta.url))],
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    format: 'esm',
    plugins: [withoutDockerode],
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    write: false,
    logLevel: 'warning',
  });
  const file = join(folder, 'worker.mjs');
  writeFileSync(file, withoutSpreads(outputFiles[0].text));
  return file;
}
