import { accessSync, constants, existsSync } from 'node:fs';
import { type Given, readConfigFile, readText } from './file.ts';
import { type Config, flagOf, type Key, KEYS, type Setting, SETTINGS, variableOf } from './settings.ts';
import { parsed } from './values.ts';
import { isExempting, readEnvFile, refuseUnknownVariables } from './variables.ts';

export type Flags = Partial<Record<Key | 'config', string>>;

function isReadable(path: string): boolean {
  try {
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

/** Fills in the variables that are not set. The file holds a token, so a user who cannot read it is not an error. */
export function addVariables(env: NodeJS.ProcessEnv, path: string): void {
  if (!isReadable(path)) return;
  for (const [name, value] of Object.entries(readEnvFile(path))) {
    if (env[name] === undefined || (env[name] === '' && isExempting(name))) env[name] = value;
  }
}

/** A file that has nearly the usual name is not read, so its exemptions would be missing. */
function refuseMisnamedFile(usual: string): void {
  const misnamed = ['.yml', '.json']
    .map((ending) => usual.replace(/\.yaml$/, ending))
    .find((path) => path !== usual && isReadable(path) && /^[^#\n]*exempt/im.test(readText(path)));
  if (misnamed)
    throw new Error(`${misnamed} has exemptions, but allocgc does not read that file. Move its settings to ${usual}.`);
}

/**
 * Flags override the environment, which overrides the file. An error names the place of the mistake.
 * @param usual the file that is read, if it exists and no other is named
 */
export function loadConfig(flags: Flags, env: NodeJS.ProcessEnv, usual = ''): Config {
  refuseUnknownVariables(env);
  const named = flags.config ?? (env.ALLOCGC_CONFIG || undefined);
  if (named === undefined) refuseMisnamedFile(usual);
  const path = named ?? (existsSync(usual) ? usual : undefined);
  const file = path === undefined ? undefined : readConfigFile(path);

  const valueOf = (key: Key): unknown => {
    const setting: Setting = SETTINGS[key];
    const candidates: (Partial<Given> | undefined)[] = [
      { text: flags[key], where: flagOf(key) },
      { text: env[variableOf(key)] || undefined, where: variableOf(key) },
      file?.get(key),
      { text: setting.default },
    ];
    const { text, where = key } = candidates.find((candidate) => candidate?.text !== undefined) ?? {};
    return parsed(where, text, setting.parse);
  };
  return Object.fromEntries(KEYS.map((key) => [key, valueOf(key)])) as Config;
}
