import { isIP } from 'node:net';
import parseDuration from 'parse-duration';
import { DEFAULT_KINDS, OPT_IN_KINDS } from '../model/resource.ts';
import { messageOf } from '../model/verdict.ts';

/** What a parser accepts, for the chart, which checks a setting without running the program. */
export type Form =
  | { readonly is: 'text' | 'socket' | 'labels' }
  | { readonly is: 'choice'; readonly choices: readonly string[] }
  | { readonly is: 'number'; readonly most: number }
  | { readonly is: 'duration'; readonly leastMs: number; readonly mostMs: number }
  | { readonly is: 'names'; readonly foreign: RegExp }
  | { readonly is: 'list'; readonly of: Form };

/** Turns what an operator typed into a value, or throws a sentence about that text. */
export interface Parse<T> {
  (text: string): T;
  /** The words that it takes, if it takes no others. */
  readonly choices?: readonly string[];
  readonly form?: Form;
}

function choicesIn(form: Form | undefined): readonly string[] | undefined {
  if (form?.is === 'list') return choicesIn(form.of);
  return form?.is === 'choice' ? form.choices : undefined;
}

export const withForm = <T>(form: Form | undefined, parse: Parse<T>): Parse<T> =>
  Object.assign(parse, { form, choices: choicesIn(form) });

/** An error names the place of the mistake, such as a flag. */
export function parsed<T>(where: string, text: string | undefined, parse: Parse<T>): T | undefined {
  try {
    return text === undefined ? undefined : parse(text);
  } catch (error) {
    throw new Error(`${where}: ${messageOf(error)}`, { cause: error });
  }
}

const WEEK_MS = 7 * 24 * 3600_000;

export const nonEmpty = withForm({ is: 'text' }, (text) => {
  if (text === '') throw new Error('it is empty');
  return text;
});

export const numberUpTo = (most: number): Parse<number> =>
  withForm({ is: 'number', most }, (text) => {
    if (!/^\d+$/.test(text.trim()) || Number(text) > most)
      throw new Error(`"${text}" is not a whole number up to ${most}`);
    return Number(text);
  });

export const objectName: Parse<string> = (text) => {
  if (/^(?=.{1,63}$)[a-z0-9]+(-+[a-z0-9]+)*$/.test(text)) return text;
  throw new Error(`"${text}" is not a name of up to 63 lower-case letters, digits and hyphens`);
};

/** Nomad's own rule. It also keeps the name harmless in a policy, where `*` would mean every namespace. */
export const nomadNamespace: Parse<string> = (text) => {
  if (/^[a-zA-Z0-9-]{1,128}$/.test(text)) return text;
  throw new Error(`"${text}" is not a Nomad namespace, which has up to 128 letters, digits and hyphens`);
};

export const oneOf = <const T extends string>(...choices: readonly T[]): Parse<T> =>
  withForm({ is: 'choice', choices }, (text) => {
    const choice = choices.find((one) => one.toLowerCase() === text.trim().toLowerCase());
    if (choice === undefined) throw new Error(`"${text}" is not one of ${choices.join(', ')}`);
    return choice;
  });

export const listOf = <T>(item: Parse<T>): Parse<T[]> =>
  withForm(item.form && { is: 'list', of: item.form }, (text) => [
    ...new Set(
      nonEmpty(text.replace(/[\s,]+$/, ''))
        .split(',')
        .map(item),
    ),
  ]);

export const DURATION = /^(\d+(\.\d+)?(ms|s|m|h|d))+$/;

/** parse-duration skips what it does not understand, so the form is checked first. */
export const duration = (leastMs: number, mostMs = WEEK_MS): Parse<number> =>
  withForm({ is: 'duration', leastMs, mostMs }, (text) => {
    const compact = text.replace(/\s+/g, '');
    if (compact !== '0' && !DURATION.test(compact)) {
      const problem = /^\d+(\.\d+)?$/.test(compact) ? 'needs a unit (ms, s, m, h or d)' : 'is not a duration';
      throw new Error(`"${text}" ${problem}: write it as 90s, 1m30s or 1h`);
    }
    const ms = Math.round(parseDuration(compact) ?? 0);
    if (ms < leastMs || ms > mostMs) throw new Error(`"${text}" is not between ${leastMs}ms and 7d`);
    return ms;
  });

const namedKinds = listOf(oneOf('default', ...DEFAULT_KINDS, ...OPT_IN_KINDS));

export const kinds: Parse<ReadonlySet<string>> = withForm(
  namedKinds.form,
  (text) => new Set(namedKinds(text).flatMap((kind) => (kind === 'default' ? DEFAULT_KINDS : kind))),
);

export const listenAddress: Parse<{ host?: string; port: number }> = (text) => {
  const [, v6, name, port] = /^(?:\[(.+)\]|([\w.-]*)):(\d{1,5})$/.exec(text.trim()) ?? [];
  const mistyped = v6 === undefined ? /^[\d.]+$/.test(name ?? '') && !isIP(name ?? '') : !isIP(v6);
  if (port === undefined || Number(port) > 65535 || mistyped) {
    throw new Error(`"${text}" is not an address such as 127.0.0.1:9753, [::1]:9753 or :9753`);
  }
  return { host: v6 ?? (name || undefined), port: Number(port) };
};

export const dockerAddress: Parse<string> = (text) => {
  const address = text.trim();
  const isHost = /^(tcp:\/\/)?[^/@?#]+\/?$/.test(address) && URL.canParse(address.replace(/^(tcp:\/\/)?/, 'tcp://'));
  if (isHost || /^unix:\/\/\/./.test(address)) return address;
  throw new Error(`"${text}" is not an address such as tcp://10.0.0.1:2376 or unix:///run/docker.sock`);
};

export const socketPath = withForm({ is: 'socket' }, (text) => {
  const path = text.trim().replace(/^unix:\/\//, '');
  if (path.startsWith('/')) return path;
  throw new Error(`"${text}" is not a socket such as /run/podman/podman.sock or unix:///run/podman/podman.sock`);
});
