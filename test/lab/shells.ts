// Real interactive shells on a terminal, for tests of completion.
import { readFileSync } from 'node:fs';
import type { LabHost, RunOptions } from './lab-host.ts';

export const SHELLS = ['bash', 'zsh', 'fish'] as const;
export type Shell = (typeof SHELLS)[number];

/** Each starts as for a user who has turned completion on, and has no other settings. */
const START: Record<Shell, { command: string; setUp: string }> = {
  bash: { command: 'bash --norc', setUp: '. /usr/share/bash-completion/bash_completion' },
  zsh: { command: 'zsh -f', setUp: 'bindkey -e; autoload compinit; compinit -u -D' },
  fish: { command: 'fish --private', setUp: '' },
};

const START_OF_LINE = '\x01';

/**
 * Types each line, with its Tabs, and returns what the line has become.
 * The shell runs it as the arguments of `echo`, so it also expands whatever a Tab has left unquoted.
 */
export async function completed(
  host: LabHost,
  shell: Shell,
  lines: readonly string[],
  { env, first = '' }: Pick<RunOptions, 'env'> & { first?: string } = {},
): Promise<string[]> {
  const { command, setUp } = START[shell];
  const results = host.write(host.file(`${shell}.lines`), '');
  const typed = lines.map((line) => `${line}${START_OF_LINE}echo >>${results} `);
  const input = [setUp, first, ...typed, 'exit', ''].join('\n');
  const terminal = ['script', '--quiet', '--command', command, host.file(`${shell}.log`)];
  await host.run(terminal, { input, env: { ...env, TERM: 'xterm', LANG: 'C.UTF-8' } });
  return readFileSync(results, 'utf8').split('\n').slice(0, -1);
}
