import { resolve } from 'node:path';
import { addressesThrough, addressTables } from '../../pkg/collector/netns/addresses.ts';
import { numberUpTo, parsed } from '../../pkg/config/values.ts';
import { canonicalAddress } from '../../pkg/host/address.ts';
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
import { scanner } from './machine.ts';

const MAX_PID = 2 ** 22;

function address(text: string): string {
  const canonical = canonicalAddress(text.trim().replace(/\/\d+$/, ''));
  if (!canonical) throw new Error(`"${text}" is not an IP address`);
  return canonical;
}

/** A process of each network namespace that holds the address. */
const holdersOf = (ip: string): ProcessFacts[] =>
  [...groupBy(walkProcesses(), ({ netns }) => [netns]).values()]
    .filter((processes) => addressesThrough(processes, addressTables())?.includes(ip))
    .flatMap((processes) => processes.slice(0, 1));

function subjectOf({ owners: [text], options }: Invocation): Subject {
  if ([text, options.port, options.ip, options.pid].filter((given) => given !== undefined).length !== 1) {
    throw new Error('explain needs exactly one of an ID, a path, --port, --ip or --pid. Example: explain --port 8080');
  }
  const port = parsed('--port', options.port?.replace(/^:|\/(tcp|udp)$/g, ''), numberUpTo(65535));
  if (port !== undefined)
    return { is: 'port', title: `Port ${port}`, port, processes: listenersOn(port, walkProcesses()) };
  const ip = parsed('--ip', options.ip, address);
  if (ip !== undefined) return { is: 'ip', title: `Address ${ip}`, address: ip, processes: holdersOf(ip) };
  const pid = parsed('--pid', options.pid, numberUpTo(MAX_PID));
  if (pid !== undefined) return { is: 'pid', title: `Process ${pid}`, processes: [readProcess(pid) ?? []].flat() };
  // Only the start of a path is resolved: what lies further down may be a volume that hangs.
  if (!text || !/^\.{0,2}\//.test(text)) return { is: 'owner', title: `"${text ?? ''}"`, text: text ?? '' };
  const path = resolve(text).replace(/^(\/[^/]+){1,2}/, (start) => localHost().resolve(start));
  return { is: 'path', title: path, path };
}

export async function explain(call: Invocation): Promise<number> {
  const { config, flags } = call;
  const subject = subjectOf(call);
  const [passResult, agent] = await Promise.all([scanner(call).then((one) => one.scan()), agentStatus(config)]);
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
