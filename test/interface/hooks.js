// Module hooks that replace single functions of the program. simulated.ts registers them.
let replaced;

export const initialize = (data) => void (replaced = data);

export function load(url, context, next) {
  const name = replaced[url];
  if (!name) return next(url, context);
  // The import of the name fails once the function has moved, so that the real host is never used by mistake.
  const source = `
    import { ${name} as real } from '${url}?real';
    export * from '${url}?real';
    export const ${name} = globalThis.replacements.${name};`;
  return { format: 'module', source, shortCircuit: true };
}
