import { addressesThrough, addressTables } from '../../pkg/collector/netns/addresses.ts';
import { localHost } from '../../pkg/host/host.ts';
import { readProcess, walkProcesses } from '../../pkg/host/processes.ts';
import { listenersOn } from '../../pkg/host/sockets.ts';
import { stdout } from '../../pkg/host/streams.ts';
import { paint } from '../../pkg/inspect/colour.ts';
import { describeExplanation, explanationOf } from '../../pkg/inspect/explanation.ts';
import { isTable, renderData } from '../../pkg/inspect/output.ts';
import { findSubject, notFound, type Subject } from '../../pkg/inspect/subject.ts';
import { asText } from '../../pkg/inspect/table.ts';
import { groupBy } from '../../pkg/model/group.ts';
import type { ProcessFacts } from '../../pkg/model/kinds/runtime.ts';
import { blindness } from '../../pkg/model/source.ts';
import { printable, quoted } from '../../pkg/model/text.ts';
import { agentStatus } from './agent.ts';
import { type Invocation, printRemarks } from './invocation.ts';
import { scanOnce } from './machine.ts';
import { type Asked, askedIn } from './subject.ts';

/** A process of each network namespace that holds the address. */
const holdersOf = (ip: string): ProcessFacts[] =>
  [...groupBy(walkProcesses(), ({ netns }) => [netns]).values()]
    .filter((processes) => addressesThrough(processes, addressTables())?.includes(ip))
    .flatMap((processes) => processes.slice(0, 1));

function subjectOf(asked: Asked): Subject {
  if (asked.is === 'port') return { ...asked, processes: listenersOn(asked.port, walkProcesses()) };
  if (asked.is === 'ip') return { ...asked, processes: holdersOf(asked.address) };
  if (asked.is === 'pid') return { ...asked, processes: [readProcess(asked.pid) ?? []].flat() };
  if (asked.is === 'owner') return asked;
  // Only the start of a path is resolved: what lies further down may be a volume that hangs.
  const path = asked.path.replace(/^(\/[^/]+){1,2}/, (start) => localHost().resolve(start));
  return { is: 'path', title: path, path };
}

export async function explain(call: Invocation): Promise<number> {
  const { config, flags } = call;
  const subject = subjectOf(askedIn(call));
  const [passResult, agent] = await Promise.all([scanOnce(call), agentStatus(config)]);
  const blind = passResult.answers.flatMap((serverAnswer) => blindness(serverAnswer) ?? []);
  const found = findSubject(subject, passResult.answers);
  if (!found) throw new Error(blind[0] ? `${blind[0].message} (run allocgc doctor for details)` : notFound(subject));

  const command = (words: string): string =>
    [...(process.env.SUDO_USER ? ['sudo', '-E'] : []), 'allocgc', words, ...flags.map(quoted)].join(' ');
  const explanations = found.owners.map((judged) => explanationOf(judged, passResult, { mode: agent?.mode, command }));
  if (isTable(config.output)) {
    const details = explanations.flatMap((one) => ['', ...describeExplanation(one, config.output === 'wide', paint)]);
    stdout.write(asText([paint('bold', printable(found.answer)), ...details]));
  } else {
    stdout.write(renderData(explanations, config.output, ({ owner }) => owner.id));
    printRemarks([found.answer]);
  }
  return found.owners.some(({ verdict }) => verdict.is === 'unknown') ? 1 : 0;
}
