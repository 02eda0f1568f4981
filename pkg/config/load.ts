import { messageOf } from '../model/verdict.ts';
import { type Given, readConfigFile } from './file.ts';
import { type Config, flagOf, type Key, KEYS, type Setting, SETTINGS, variableOf } from './settings.ts';

export type Flags = Partial<Record<Key | 'config', string>>;

/** Flags beat the environment, which beats the file. A mistake names the place where it was made. */
export function loadConfig(flags: Flags, env: NodeJS.ProcessEnv): Config {
  const path = flags.config ?? (env.ALLOCGC_CONFIG || undefined);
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
    try {
      return text === undefined ? undefined : setting.parse(text);
    } catch (error) {
      throw new Error(`${where}: ${messageOf(error)}`, { cause: error });
    }
  };
  return Object.fromEntries(KEYS.map((key) => [key, valueOf(key)])) as Config;
}
