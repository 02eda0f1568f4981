// The hidden command that a shell runs for each Tab.
import type { Command } from 'commander';
import { systemClock } from '../../../pkg/host/clock.ts';
import { stdout } from '../../../pkg/host/streams.ts';
import { within } from '../../../pkg/model/clock.ts';
import type { Invocation } from '../invocation.ts';
import { wordsOf } from './line.ts';
import { type Lookup, suggest, textOf } from './suggest.ts';

/** The shell takes no keys while it waits. */
const TIMEOUT_MS = 2000;

/** Any failure is an empty answer, since an error would land in the middle of the line that is being typed. */
export async function complete(
  program: Command,
  invocationOf: (command: Command) => Omit<Invocation, 'version'>,
): Promise<void> {
  const lookup: Lookup = async (what, command) => {
    const [{ nodeNames, ownerIds }, call] = [await import('./names.ts'), invocationOf(command)];
    return what === 'nodes' ? nodeNames(call) : ownerIds(command.name(), call);
  };
  const words = wordsOf(process.env.COMP_LINE ?? '', process.env);
  const answer = within(systemClock, TIMEOUT_MS, 'completion', () => suggest(program, words, lookup));
  stdout.write(textOf(await answer.catch(() => [])));
}
