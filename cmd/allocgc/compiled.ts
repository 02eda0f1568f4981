// Loads the built program's files with the code that the build compiled for them, which makes a command start sooner.
// Only the build writes that code, and it lies beside the program. So whoever can change it can change the program too.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Script } from 'node:vm';

type Wrapper = (
  exports: unknown,
  module: { exports: unknown },
  require: (name: string) => unknown,
  filename: string,
) => void;

export const scriptOf = (filename: string, source: Buffer, cachedData?: Buffer): Script =>
  new Script(`(function (exports, module, require, __filename) {${source.toString()}\n})`, { filename, cachedData });

/** V8 checks only the length of the source. So a cache begins with the Node and the whole text that it was made for. */
const headOf = (source: Buffer): Buffer =>
  Buffer.concat([Buffer.from(`${process.version} ${process.arch} ${source.length}\n`), source]);

export const cacheOf = (source: Buffer, script: Script): Buffer =>
  Buffer.concat([headOf(source), script.createCachedData()]);

/** Undefined when there is none for this text and this Node. The file is then compiled as usual. */
function compiledCode(path: string, source: Buffer): Buffer | undefined {
  try {
    const [cache, head] = [readFileSync(`${path}.cache`), headOf(source)];
    return head.equals(cache.subarray(0, head.length)) ? cache.subarray(head.length) : undefined;
  } catch {
    return undefined;
  }
}

/** Returns a `require` for the files in one folder, which are named as `./cli.js`. Other names go to Node's own. */
export function loaderIn(folder: string): (name: string) => unknown {
  const modules = new Map<string, { exports: unknown }>();
  const usual = createRequire(`${folder}/`);
  return function load(name) {
    if (!name.startsWith('./')) return usual(name) as unknown;
    const known = modules.get(name);
    if (known) return known.exports;
    const [path, module] = [join(folder, name), { exports: {} }];
    const source = readFileSync(path);
    (scriptOf(path, source, compiledCode(path, source)).runInThisContext() as Wrapper)(
      module.exports,
      module,
      load,
      path,
    );
    modules.set(name, module);
    return module.exports;
  };
}
