// The environment, and the file that adds to it.
import { closest, distance } from 'fastest-levenshtein';
import { readText } from './file.ts';
import { EXEMPTIONS, KEYS, SETTINGS, variableOf } from './settings.ts';
import { parsed } from './values.ts';

/** The chart sets the second. */
const KNOWN = [...KEYS.map(variableOf), 'ALLOCGC_CONFIG', 'ALLOCGC_POD_UID'];
const EXEMPTING = EXEMPTIONS.map(variableOf);
/** Kubernetes sets these in a pod for each Service of its namespace, and a Service may be named allocgc. */
const SERVICE_LINK = /^ALLOCGC_(\w+_)?(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_\w+)?)?)$/;

export const isExempting = (name: string): boolean => EXEMPTING.includes(name);

const isMeantForUs = (name: string): boolean =>
  /^allocgc[_.-]/i.test(name) || EXEMPTING.some((known) => distance(known, name.trim().toUpperCase()) <= 3);

const unknownVariable = (name: string): string =>
  `unknown variable ${name}. The nearest is ${closest(name.toUpperCase(), KNOWN)}.`;

const isMistyped = (name: string): boolean => isMeantForUs(name) && !KNOWN.includes(name) && !SERVICE_LINK.test(name);

/** A variable with a mistyped name would be ignored, and the setting that it was meant for would be missing. */
export function refuseUnknownVariables(env: NodeJS.ProcessEnv): void {
  const name = Object.keys(env).find((one) => env[one] && isMistyped(one));
  if (name !== undefined) throw new Error(unknownVariable(name));
}

/** Removes one pair of quotes around the whole value. Other quotes are left for the setting's parser. */
function valueOf(name: string, text: string): string {
  const quoted = /^(["'`])((?:(?!\1).)*)\1\s*(#.*)?$/.exec(text)?.[2];
  // For a shell, a comment begins only after a space, so an exemption must not end at any other #.
  return quoted ?? text.replace(isExempting(name) ? /(^|\s)#.*/ : /#.*/, '').trim();
}

/** Reads lines of `NAME=value`, as a shell or systemd would take them. No error quotes a value: it may be a token. */
export function readEnvFile(path: string): NodeJS.Dict<string> {
  const variables = new Map<string, string>();
  for (const [index, line] of readText(path).split('\n').entries()) {
    if (/^\s*([#;]|$)/.test(line)) continue;
    const where = `${path}:${index + 1}`;
    const [, name, text = ''] = /^(?:export\s+)?(\w+)\s*=\s*(.*)$/s.exec(line.trim()) ?? [];
    if (name === undefined) throw new Error(`${where}: expected a line such as NOMAD_ADDR=http://127.0.0.1:4646`);
    const value = valueOf(name, text);
    if (value && (isMistyped(name) || (/exempt/i.test(name) && !isExempting(name))))
      throw new Error(`${where}: ${unknownVariable(name)}`);
    if (/\bALLOCGC_EXEMPT_\w+=/.test(value)) throw new Error(`${where}: each variable needs a line of its own`);
    if (isExempting(name) && variables.get(name))
      throw new Error(`${where}: ${name} is set twice. Give all its items on one line, with commas between them.`);
    // Also when the variable is set already: systemd may have set it from this line, and makes `ab` of `"a" "b"`.
    const key = EXEMPTIONS.find((one) => variableOf(one) === name);
    if (key) parsed<unknown>(`${where}: ${name}`, value, SETTINGS[key].parse);
    variables.set(name, value);
  }
  return Object.fromEntries(variables);
}
