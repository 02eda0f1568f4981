// The hidden command that a shell runs for each Tab.
import type { Command } from 'commander';
import { systemClock } from '../../../pkg/host/clock.ts';
import { stdout } from '../../../pkg/host/streams.ts';
import { within } from '../../../pkg/model/clock.ts';
import type { Invocation } from '../invocation.ts';
import { wordsOf } from './line.ts';
import { type Answer, type Lookup, suggest, textForKubectl, textOf } from './suggest.ts';

/** The shell takes no keys while it waits. */
const TIMEOUT_MS = 2000;

type InvocationOf = (command: Command, readsHost?: boolean) => Omit<Invocation, 'version'>;

/** Any failure is an empty answer, since an error would land in the middle of the line that is being typed. */
function answerTo(program: Command, words: readonly string[], invocationOf: InvocationOf): Promise<Answer> {
  const lookup: Lookup = async (what, command) => {
    const names = await import('./names.ts');
    if (what === 'owners') return names.ownerIds(command.name(), invocationOf(command));
    if (what === 'nodes') return names.nodeNames(invocationOf(command));
    const call = invocationOf(command, false);
    return what === 'contexts' ? names.contextNames(call) : names.objectNames(what, call);
  };
  return within(systemClock, TIMEOUT_MS, 'completion', () => suggest(program, words, lookup)).catch(() => []);
}

export async function complete(program: Command, invocationOf: InvocationOf): Promise<void> {
  stdout.write(textOf(await answerTo(program, wordsOf(process.env.COMP_LINE ?? '', process.env), invocationOf)));
}

/** kubectl runs `kubectl_complete-allocgc` with the words that follow `kubectl allocgc`. Returns the exit status. */
export async function completeForKubectl(
  program: Command,
  words: readonly string[],
  invocationOf: InvocationOf,
): Promise<number> {
  stdout.write(textForKubectl(await answerTo(program, words, invocationOf)));
  return 0;
}
