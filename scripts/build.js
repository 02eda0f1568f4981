// Bundles the program and its libraries into dist/, which then needs only Node.
import { chmodSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { build, transform } from 'esbuild';
import { rollup } from 'rollup';

const OUT = 'dist/cmd/allocgc';
/** One program under the names that it answers to. Each has a file, since not every package manager makes symlinks. */
const PROGRAMS = ['main', 'kubectl-allocgc', 'kubectl_complete-allocgc'];

/** Parts of libraries that allocgc never calls. Each is replaced by an empty module, so it takes no memory. */
const LEFT_OUT = [
  // Docker over SSH, which would bring native addons, interactive sessions, and image builds.
  /\/docker-modem\/lib\/(ssh|http_duplex)\.js$/,
  /\/dockerode\/lib\/(session|buildkit)\.js$/,
  /\/node_modules\/(tar-fs|@balena\/dockerignore)\//,
  // Kubernetes' exec and attach, and a URL parser for versions of Node that have none.
  /\/node_modules\/(ws|stream-buffers|whatwg-url)\//,
  // Exemplars of metrics, and logging from a worker thread.
  /\/node_modules\/(@opentelemetry\/api|thread-stream)\//,
  // Messages in other languages than English.
  /\/zod\/v4\/locales\/index\.js$/,
];

/** Libraries that are slow to set up and that most commands never call, with what allocgc imports from each. */
const SET_UP_WHEN_CALLED = {
  'string-width': ['default'],
  yaml: ['isMap', 'isScalar', 'isSeq', 'LineCounter', 'parseAllDocuments', 'parseDocument', 'stringify'],
};

const sources = readdirSync('pkg', { recursive: true }).map((path) => join('pkg', path));
const words = new Set(
  sources.filter((path) => path.endsWith('.ts')).flatMap((path) => readFileSync(path, 'utf8').match(/\w+/g)),
);

/**
 * The Kubernetes client has several generated methods for each of the API's hundreds of operations, and no bundler
 * drops a method. This keeps those of the operations that the source names.
 */
function withoutUnusedOperations({ path }) {
  const method = /^ {4}(?:async )?(\w+?)(?:WithHttpInfo)?\(.*\) \{\n[^]*?^ {4}\}\n/gm;
  const keep = (text, name) => (name === 'constructor' || words.has(name) ? text : '');
  return { contents: readFileSync(path, 'utf8').replace(method, keep) };
}

const leaveOut = {
  name: 'leave-out',
  setup(bundler) {
    for (const filter of LEFT_OUT) bundler.onLoad({ filter }, () => ({ contents: '' }));
    // esbuild drops the unused parts of zod only when it is imported as a namespace.
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("import { z } from 'zod'", "import * as z from 'zod'"),
      loader: 'ts',
    }));
    bundler.onLoad({ filter: /\/client-node\/dist\/gen\/(apis\/\w+|types\/\w+API)\.js$/ }, withoutUnusedOperations);
  },
};

function standInFor({ path }) {
  const exports = SET_UP_WHEN_CALLED[path].map(
    (name, i) => `function call${i}(...args) {
      const real = require('./${path}.js').${name};
      return new.target ? new real(...args) : real(...args);
    }
    export { call${i} as ${name} };`,
  );
  return { contents: exports.join('\n'), resolveDir: '.' };
}

/** Each of those libraries becomes a file of its own, which its stand-in reads at the first call. */
const setUpWhenCalled = {
  name: 'set-up-when-called',
  setup(bundler) {
    const filter = new RegExp(`^(${Object.keys(SET_UP_WHEN_CALLED).join('|')})$`);
    bundler.onResolve({ filter }, ({ path, kind, namespace }) =>
      kind === 'import-statement' && namespace === 'file' ? { path, namespace: 'late' } : null,
    );
    bundler.onLoad({ filter, namespace: 'late' }, standInFor);
    bundler.onResolve({ filter: /^/, namespace: 'late' }, ({ path }) => ({ path, external: true }));
    bundler.onResolve({ filter: /^alone:/ }, ({ path }) => ({ path: path.split(':')[1], namespace: 'alone' }));
    bundler.onLoad({ filter, namespace: 'alone' }, ({ path }) => ({
      contents: `export { ${SET_UP_WHEN_CALLED[path].join(', ')} } from '${path}';`,
      resolveDir: '.',
    }));
  },
};

/** The name, version and licence text of each library that has code in the bundle. */
function licences({ outputs }) {
  const bundled = Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const folders = new Set(bundled.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const sections = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
      .map((file) => readFileSync(join(folder, file), 'utf8').trim());
    return [`${name} ${version} (${license ?? 'see below'})`, ...texts].join('\n\n');
  });
  return `${sections.join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}

const FOR_NODE = {
  platform: 'node',
  target: 'node20.19',
  // Node keeps the text of every file in memory. Names stay, and lines stay short, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 160,
  legalComments: 'none',
  logLevel: 'warning',
};
const BUNDLED = { ...FOR_NODE, bundle: true, outdir: OUT, write: false };

const { outputFiles, metafile } = await build({
  ...BUNDLED,
  entryPoints: {
    cli: 'cmd/allocgc/cli.ts',
    ...Object.fromEntries(Object.keys(SET_UP_WHEN_CALLED).map((name) => [name, `alone:${name}`])),
  },
  // Each dynamic import becomes a file of its own, which is read only when it is needed.
  format: 'esm',
  splitting: true,
  plugins: [leaveOut, setUpWhenCalled],
  metafile: true,
});

/**
 * esbuild splits only ES modules, and Node 20 takes compiled code only for scripts. Rollup converts them, because
 * esbuild would put two getters in front of each export, which slows the start and every call between two files.
 */
async function asCommonJs({ path, text }) {
  const alone = { resolveId: (id) => id === path && id, load: () => text };
  const part = await rollup({ input: path, plugins: [alone], treeshake: false, makeAbsoluteExternalsRelative: false });
  const { output } = await part.generate({
    format: 'cjs',
    exports: 'named',
    dynamicImportInCjs: false,
    generatedCode: 'es2015',
    interop: (id) => (id.startsWith('./') ? 'esModule' : 'default'),
  });
  return [path, Buffer.from((await transform(output[0].code, FOR_NODE)).code)];
}
const parts = await Promise.all(outputFiles.map(asCommonJs));

const bundleOf = async (path, format) => (await build({ ...BUNDLED, entryPoints: [path], format })).outputFiles[0].text;
const launcher = await bundleOf('cmd/allocgc/launcher.ts', 'cjs');
const { cacheOf, scriptOf } = await import(
  `data:text/javascript,${encodeURIComponent(await bundleOf('cmd/allocgc/compiled.ts', 'esm'))}`
);

/** V8 would compile a function only at its first call. It refuses a cache that was saved under other options. */
function compiled([path, source]) {
  setFlagsFromString('--no-lazy');
  const script = scriptOf(path, source);
  setFlagsFromString('--lazy');
  return [`${path}.cache`, cacheOf(source, script)];
}

// A .proto file lies beside the code that loads it, in the bundle as in the source.
const protos = sources.filter((path) => path.endsWith('.proto'));
const files = new Map([
  [resolve(OUT, 'package.json'), '{ "type": "commonjs" }\n'],
  ...parts,
  ...parts.map(compiled),
  ...PROGRAMS.map((name) => [resolve(OUT, `${name}.js`), launcher]),
  ...protos.map((path) => [resolve(OUT, basename(path)), readFileSync(path)]),
  [resolve('dist/THIRD-PARTY-LICENSES'), licences(metafile)],
]);

// `npm pack` builds too, while tests may be running the program. So no file is ever missing or half written.
for (const [path, contents] of files) {
  mkdirSync(dirname(path), { recursive: true });
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, contents);
  if (PROGRAMS.includes(basename(path, '.js'))) chmodSync(draft, 0o755);
  renameSync(draft, path);
}
for (const name of readdirSync('dist', { recursive: true })) {
  const path = resolve('dist', name);
  if (!files.has(path) && !resolve(OUT).startsWith(path)) rmSync(path, { recursive: true, force: true });
}
