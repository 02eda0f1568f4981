import { stdout } from '../../../pkg/host/streams.ts';
import { paint } from '../../../pkg/inspect/colour.ts';
import { describeExplanation } from '../../../pkg/inspect/explanation.ts';
import { answerAbout, findInFleet, fleetExplanationOf } from '../../../pkg/inspect/fleet/explanation.ts';
import { gapsOf } from '../../../pkg/inspect/fleet/nodes.ts';
import { idOf } from '../../../pkg/inspect/fleet/recipients.ts';
import { isTable, renderData } from '../../../pkg/inspect/output.ts';
import { asText } from '../../../pkg/inspect/table.ts';
import { printable } from '../../../pkg/model/text.ts';
import { type Fleet, type Invocation, printRemarks } from '../invocation.ts';
import { fleetCommand } from '../name.ts';
import { askedIn } from '../subject.ts';
import { doubtsOn, readFleet, stopsIn } from './reading.ts';

export async function explain(call: Invocation, fleet: Fleet): Promise<number> {
  const { output } = call.config;
  const asked = askedIn(call);
  if (asked.is === 'pid' || asked.is === 'path')
    throw new Error(
      'with --fleet, explain takes an ID, a name, --port or --ip. Explain a process or a path on its node.',
    );
  const view = await readFleet(call, fleet);
  const subject = asked.is === 'owner' ? { ...asked, text: idOf(asked.text, view) } : asked;
  const [found, wallMs] = [findInFleet(subject, view), fleet.clock.wall()];
  const remarks = [...doubtsOn(view, wallMs), ...stopsIn(view)];
  if (found.length === 0) {
    printRemarks(remarks);
    throw new Error(
      `${asked.title} matches no leak or finding in the reports. They do not list wanted workloads or other processes: run \`allocgc explain\` on a node to see those. For a pod or a claim, write pod/NAME or pvc/NAME.`,
    );
  }

  const command = (words: string): string => fleetCommand(words, call.flags);
  const explanations = found.map((listed) => fleetExplanationOf(listed, view, command));
  const answers = found.map((listed) => answerAbout(asked, listed));
  if (isTable(output)) {
    const details = explanations.flatMap((one) => ['', ...describeExplanation(one, output === 'wide', paint)]);
    stdout.write(asText([...answers.map((answer) => paint('bold', printable(answer))), ...details]));
  } else {
    stdout.write(renderData(explanations, output, ({ owner }) => owner.id));
    printRemarks(answers);
  }
  printRemarks(remarks);
  // What such a node has reported may no longer be true.
  return found.some(({ node }) => gapsOf(node, wallMs).some(({ is }) => is === 'silent' || is === 'blind')) ? 1 : 0;
}
