import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';

/** Docker over SSH has native addons, which cannot be bundled. No history uses it. */
const withoutSsh: Plugin = {
  name: 'without-ssh',
  setup: (bundler) => bundler.onLoad({ filter: /\/node_modules\/ssh2\// }, () => ({ contents: '' })),
};

/** Bundles worker.ts with the product, and returns the file. tsx would rename each closure every time it is made. */
export async function bundleWorker(folder: string): Promise<string> {
  const outfile = join(folder, 'worker.mjs');
  await build({
    entryPoints: [fileURLToPath(new URL('worker.ts', import.meta.url))],
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    format: 'esm',
    plugins: [withoutSsh],
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    outfile,
    logLevel: 'warning',
  });
  return outfile;
}
