// The config keys, the variables and the choices that a checkout's own config loader accepts.
import { join } from 'node:path';

export async function listSettings(root: string): Promise<string[]> {
  const { loadConfig } = await import(join(root, 'pkg/config/load.ts'));
  const variables: string[] = [];
  const defaults = loadConfig({}, new Proxy({}, { get: (_, name) => void variables.push(String(name)) }));

  const errorFor = (key: string, value: string): string | undefined => {
    try {
      loadConfig({ [key]: value }, {});
      return undefined;
    } catch (error) {
      return String(error);
    }
  };
  // The error for a wrong choice names the right ones. Each of its words is tried, so its wording may change.
  const choicesOf = (key: string) =>
    (errorFor(key, 'nonsense')?.match(/\b[a-z][a-z-]*\b/g) ?? []).filter((word) => !errorFor(key, word));

  const keys = Object.keys(defaults);
  return [
    ...keys.map((key) => `setting ${key}`),
    ...variables.map((name) => `variable ${name}`),
    ...keys.flatMap((key) => choicesOf(key).map((choice) => `choice ${key} ${choice}`)),
    ...[...defaults.collect].map((kind) => `choice collect default includes ${kind}`),
  ];
}
