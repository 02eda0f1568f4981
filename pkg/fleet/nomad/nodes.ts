// The fleet as its variables show it.
import pLimit from 'p-limit';
import type { SentCommand } from '../../model/fleet.ts';
import { isUuid } from '../../model/owner.ts';
import { byName, hidesHolds, type NodeState, withMark } from '../node-state.ts';
import { decodeCommands, decodeMark, decodeReport } from './formats.ts';
import { PATHS, ROOT } from './paths.ts';
import type { Listed, Variable, Variables, Wait } from './variables.ts';

/** Nomad allows 100 connections from one address, and the agent on the same host needs some. */
const READS_AT_ONCE = 16;

export interface NomadNode extends NodeState {
  readonly variable: Variable;
  readonly stamp: string;
  readonly taken?: string;
  /** The commands that its report does not show as answered. */
  readonly unanswered: readonly SentCommand[];
}

type Reported = Omit<NomadNode, 'waiting' | 'unanswered'>;

function reportedIn(variable: Variable): Reported {
  const key = variable.path.slice(PATHS.reports.length);
  const [read, stale] = [decodeReport(variable), decodeMark(variable)];
  // What a report says of itself cannot make it another node's, or a controller's.
  const common = {
    key,
    nodeId: isUuid(key) ? key : undefined,
    isController: !isUuid(key),
    writtenAt: variable.modifiedAt,
    stale,
    variable,
  };
  if (typeof read === 'string') {
    const unreadable = `${variable.path} is not a valid report: ${read}`;
    return { name: key, beat: 'unreadable', leaks: [], unreadable, hidesHolds: true, stamp: '', ...common };
  }
  const { report: written, stamp, taken } = read;
  const { node: name } = written.spec;
  const report = stale ? { ...written, status: { ...written.status, conditions: withMark(stale) } } : written;
  const leaks = read.leaks.map((leak) => ({ ...leak, spec: { ...leak.spec, node: name } }));
  return {
    name,
    report,
    beat: report.status.heartbeat,
    leaks,
    hidesHolds: hidesHolds(report, leaks),
    stamp,
    taken,
    ...common,
  };
}

/** The agent answers a list in order. */
export const after = (taken: string | undefined, sent: readonly SentCommand[]): SentCommand[] =>
  sent.slice(sent.findIndex(({ id }) => id === taken) + 1);

function withWaiting(node: Reported, sent: readonly SentCommand[] = []): NomadNode {
  const unanswered = after(node.taken, sent);
  const holds = unanswered.flatMap(({ action, owner }) => (action === 'hold' ? owner.id : []));
  return { unanswered, waiting: { pause: unanswered.some(({ action }) => action === 'pause'), holds }, ...node };
}

/** A list gives no contents, so each variable under a prefix is read once for each of its changes. */
function contentsUnder<T>(variables: Variables, prefix: string, decode: (variable: Variable) => T) {
  let known = new Map<string, Listed & { readonly contents: T }>();
  return async (all: readonly Listed[], signal?: AbortSignal): Promise<Map<string, T>> => {
    const read = async ({ path, index, modifiedAt }: Listed): Promise<(Listed & { contents: T })[]> => {
      const last = known.get(path);
      if (last?.index === index && last.modifiedAt === modifiedAt) return [last];
      const { variable } = await variables.read({ path }, signal);
      return variable ? [{ contents: decode(variable), ...variable }] : [];
    };
    const limit = pLimit(READS_AT_ONCE);
    const found = await limit
      .map(
        all.filter(({ path }) => path.startsWith(prefix)),
        read,
      )
      .finally(() => limit.clearQueue());
    known = new Map(found.flat().map((one) => [one.path, one]));
    return new Map(found.flat().map(({ path, contents }) => [path.slice(prefix.length), contents]));
  };
}

export type NodeReader = (wait?: Wait, signal?: AbortSignal) => Promise<{ index: number; nodes: NomadNode[] }>;

export function nodeReader(variables: Variables): NodeReader {
  const reportsIn = contentsUnder(variables, PATHS.reports, reportedIn);
  const commandsIn = contentsUnder(variables, PATHS.commands, decodeCommands);
  return async (wait, signal) => {
    const { index, listed } = await variables.list({ prefix: ROOT, wait }, signal);
    // Safety rule 4: a list leaves out what the token may not see, but a read is refused.
    for (const prefix of [PATHS.reports, PATHS.commands]) {
      if (!listed.some(({ path }) => path.startsWith(prefix))) await variables.read({ path: `${prefix}any` }, signal);
    }
    // In this order, a command is either waiting or in the report.
    const commands = await commandsIn(listed, signal);
    const reports = await reportsIn(listed, signal);
    return { index, nodes: [...reports].map(([key, node]) => withWaiting(node, commands.get(key))).sort(byName) };
  };
}
