import { accessSync, constants, existsSync } from 'node:fs';
import { type Given, readConfigFile, readEnvFile } from './file.ts';
import { type Config, flagOf, type Key, KEYS, type Setting, SETTINGS, variableOf } from './settings.ts';
import { parsed } from './values.ts';

export type Flags = Partial<Record<Key | 'config', string>>;

/** With `.yaml`, the settings of every command; with `.env`, their variables. The controller has its own token and mode. */
export const usualFiles = (forController: boolean): string => `/etc/allocgc/${forController ? 'controller' : 'agent'}`;

/** Fills in the variables that are not set. The file holds a token, so other users than its owner go without. */
export function addVariables(env: NodeJS.ProcessEnv, path: string): void {
  try {
    accessSync(path, constants.R_OK);
  } catch {
    return;
  }
  for (const [name, value] of Object.entries(readEnvFile(path))) env[name] ??= value;
}

/**
 * Flags beat the environment, which beats the file. A mistake names the place where it was made.
 * @param usual the file that is read, if it exists and no other is named
 */
export function loadConfig(flags: Flags, env: NodeJS.ProcessEnv, usual = ''): Config {
  const path = flags.config ?? (env.ALLOCGC_CONFIG || (existsSync(usual) ? usual : undefined));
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
