// What every command to the fleet does: it says who gives it, waits for the agents, and prints their answers.
import type { NodeState } from '../../../pkg/fleet/node-state.ts';
import { stdout } from '../../../pkg/host/streams.ts';
import { type Answer, answersAsData, uptakeLine, uptakeRemarks } from '../../../pkg/inspect/fleet/uptake.ts';
import { isTable, renderData } from '../../../pkg/inspect/output.ts';
import { asText } from '../../../pkg/inspect/table.ts';
import { pause, within } from '../../../pkg/model/clock.ts';
import { clip, printable } from '../../../pkg/model/text.ts';
import { messageOf } from '../../../pkg/model/verdict.ts';
import { type Fleet, type Invocation, printRemarks } from '../invocation.ts';
import { originOf } from '../origin.ts';

/** A pause must not wait long for a name. */
const NAME_MS = 2000;
const FIRST_READ_MS = 20_000;
const ANSWER_MS = 5000;
const LOOK_MS = 100;

export async function fleetOrigin(call: Invocation, { store, clock }: Fleet): Promise<ReturnType<typeof originOf>> {
  const origin = originOf(call, clock.wall());
  const name = await within(clock, NAME_MS, "reading the caller's name", () => store.whoAmI()).catch(() => undefined);
  if (!name) return origin;
  return { ...origin, by: `${origin.by} (${store.name === 'nomad' ? 'token' : 'user'} ${printable(clip(name, 80))})` };
}

/**
 * Follows the reports until no answer is open, or for a few seconds. It never fails, since the command is stored.
 * @returns the last state of the nodes, or undefined if they could not be read
 */
export async function awaitAnswers(
  { store, clock }: Fleet,
  answersIn: (nodes: readonly NodeState[]) => readonly Answer[],
): Promise<readonly NodeState[] | undefined> {
  const end = new AbortController();
  let trouble: unknown;
  const latest = store.followNodes({ clock, stop: end.signal, changed: (error) => (trouble = error) });
  const waitFor = async (ms: number, isDone: () => boolean): Promise<void> => {
    const until = clock.monotonic() + ms;
    while (!isDone() && clock.monotonic() < until) await pause(clock, LOOK_MS);
  };
  await waitFor(FIRST_READ_MS, () => (latest() ?? trouble) !== undefined);
  if (latest()) await waitFor(ANSWER_MS, () => !answersIn(latest() ?? []).some(({ isOpen }) => isOpen));
  const nodes = latest();
  if (!nodes || trouble !== undefined) {
    const why = trouble === undefined ? 'the store did not answer in time' : messageOf(trouble);
    printRemarks([`the command is stored, but the agents' answers cannot be read: ${why}`]);
  }
  end.abort();
  return nodes;
}

export interface Outcome {
  /** The first line of a table, unless it has been printed already. */
  readonly title?: string;
  /** For `-o name`. */
  readonly name: string;
  /** For `-o json`. */
  readonly facts: object;
  /** Undefined when the reports could not be read. */
  readonly answers?: readonly Answer[];
}

/** Returns the exit status. A command that waits for an agent is no error, since it stays in the store. */
export function printOutcomes({ config: { output } }: Invocation, outcomes: readonly Outcome[]): number {
  if (output === 'name') stdout.write(renderData(outcomes, output, ({ name }) => name));
  else if (!isTable(output)) {
    const items = outcomes.map(({ facts, answers }) => ({ ...facts, ...(answers && answersAsData(answers)) }));
    stdout.write(renderData(items, output, () => ''));
  }
  for (const { title, answers } of outcomes) {
    const lines = [title ?? [], answers ? uptakeLine(answers) : []].flat();
    if (isTable(output)) stdout.write(asText(lines.map(printable)));
    printRemarks(uptakeRemarks(answers ?? []));
  }
  return outcomes.some(({ answers }) => answers?.some(({ is }) => is === 'refused')) ? 1 : 0;
}
