import { type Break } from '../break.ts';

const config = (name: string) => `pkg/config/${name}.ts`;
const tests = 'config/exemptions';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 9, what: 'an exemption keeps its brackets and quotes', file: config('lists'), tests,
    from: 'return unwrapped(item);', to: 'return item;' },
  { rule: 9, what: 'an exemption that can be no name is accepted', file: config('lists'), tests,
    from: 'if (stray === undefined) return undefined;', to: "if (stray !== '') return undefined;" },
  { rule: 9, what: 'an exemption of two labels without a comma is one label', file: config('lists'), tests,
    from: "mistake || isQuoted || !value.includes(' ')", to: 'true' },
  { rule: 9, what: 'an exemption in a variable with a mistyped name is ignored', file: config('load'), tests,
    from: '  refuseUnknownVariables(env);\n', to: '' },
  { rule: 9, what: 'an exemption in the file of variables ends at its first closing quote', file: config('variables'), tests,
    from: String.raw`\1\s*(#.*)?$/`, to: String.raw`\1/` },
  { rule: 9, what: 'an exemption in the file of variables is replaced by a second line', file: config('variables'), tests,
    from: 'isExempting(name) && variables.get(name)', to: 'false' },
  { rule: 9, what: 'an exemption that systemd has misread is believed', file: config('variables'), tests,
    from: 'if (key) parsed', to: 'if (!name) parsed' },
  { rule: 9, what: 'an exemption in a file with nearly the usual name is ignored', file: config('load'), tests,
    from: 'if (named === undefined) refuseMisnamedFile(usual);', to: '' },
];
