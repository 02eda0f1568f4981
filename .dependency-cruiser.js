// `npm run lint` fails on an import cycle among the source files, also when it consists of types alone.
export default {
  forbidden: [{ name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } }],
  options: { tsPreCompilationDeps: true, includeOnly: '^(cmd|pkg)/' },
};
