// What each package may import, and the ESLint rule that checks it.
import { dirname, join, relative } from 'node:path';

const PKG = join(import.meta.dirname, '../pkg');

/** Whatever can reach a network is left out. */
const HOST_LIBRARIES = [
  'node:child_process',
  'node:crypto',
  'node:fs',
  'node:fs/promises',
  'node:os',
  'node:path',
  'node:timers/promises',
  'ipaddr.js',
];

/**
 * One row for each folder of pkg. `packages` are the other folders that it may import from.
 * `libraries` are the npm packages and Node modules that it may import; a row without that list may import any.
 */
const ALLOWED = {
  model: { packages: [], libraries: [] },
  plan: { packages: ['model'], libraries: [] },
  host: { packages: ['model'], libraries: HOST_LIBRARIES },
  config: { packages: ['model', 'host'] },
  collector: { packages: ['model', 'host'] },
  source: { packages: ['model', 'host', 'collector'] },
  reconcile: { packages: ['model', 'host', 'plan'] },
  report: { packages: ['model', 'host', 'plan', 'reconcile'] },
  fleet: {
    packages: ['model', 'host', 'plan', 'reconcile', 'report', 'collector', 'source/kubernetes', 'source/nomad'],
  },
  cluster: { packages: ['model', 'host', 'collector', 'source', 'plan', 'reconcile', 'report', 'fleet'] },
  inspect: {
    packages: [
      'model',
      'host',
      'config',
      'collector',
      'source',
      'plan',
      'reconcile',
      'report',
      'fleet',
      'cluster/kubernetes',
    ],
  },
};

/** The scheduler that a path under pkg belongs to, such as `nomad` for source/nomad/api.ts and cluster/nomad.ts. */
const schedulerOf = (path) =>
  (/^source\/([^/]+)\//.exec(path) ?? /^(?:cluster|fleet)\/(nomad|swarm|kubernetes)[/.]/.exec(path))?.[1];

const packageOf = (path) => path.split('/')[0];

function problemWith(file, specifier) {
  const name = packageOf(file);
  const { packages, libraries } = ALLOWED[name];
  if (!specifier.startsWith('.')) {
    if (libraries?.includes(specifier) ?? true) return undefined;
    return `pkg/${name} may not import ${specifier}. It may import ${libraries.join(', ') || 'no library'}.`;
  }
  const target = join(dirname(file), specifier);
  if (![name, ...packages].some((folder) => target.startsWith(`${folder}/`))) {
    return `pkg/${name} may not import ${join('pkg', target)}. It may import from ${packages.join(', ') || 'no other package'}.`;
  }
  const [from, to] = [schedulerOf(file), schedulerOf(target)];
  if (from && to && from !== to) return `The code for ${from} may not import the code for ${to}.`;
  return undefined;
}

export const imports = {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const file = relative(PKG, context.filename);
    if (!Object.hasOwn(ALLOWED, packageOf(file))) {
      const message = `pkg/${packageOf(file)} has no row in scripts/import-rules.js. Add one that lists what it may import.`;
      return { Program: (node) => context.report({ node, message }) };
    }
    const check = ({ source }) => {
      if (!source) return;
      const message =
        typeof source.value === 'string'
          ? problemWith(file, source.value)
          : 'Name the module with a plain string, so that the import can be checked.';
      if (message) context.report({ node: source, message });
    };
    return {
      'ImportDeclaration, ImportExpression, TSImportType, ExportNamedDeclaration, ExportAllDeclaration': check,
    };
  },
};
