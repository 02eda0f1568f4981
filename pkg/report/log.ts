import { type DestinationStream, type Logger, pino } from 'pino';
import { type Output, stderr } from '../host/streams.ts';
import { isOpenLeak, notableOwners, type Status } from '../model/ledger.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import { blindness } from '../model/source.ts';
import { clip, counted, inertJson } from '../model/text.ts';
import type { Listener } from '../reconcile/reconciler.ts';
import type { PassResult } from '../reconcile/source-planner.ts';
import { damageWarning } from './advice.ts';

const MAX_WAITING_BYTES = 4 * 1024 * 1024;

/** Buffers a limited amount while nobody reads the log. When the reader is back, a line counts the dropped lines. */
export function boundedLog(output: Pick<Output, 'write' | 'waitingBytes' | 'drained'>): DestinationStream {
  let dropped = 0;
  const reportDropped = (): void => {
    createLogger('warn', output).warn(
      { dropped },
      `dropped ${counted(dropped, 'line')} while the log was not being read`,
    );
    dropped = 0;
  };
  return {
    write(line) {
      if (dropped === 0 && output.waitingBytes < MAX_WAITING_BYTES) output.write(line);
      else if (dropped++ === 0) void output.drained().then(reportDropped);
    },
  };
}

export function createLogger(level: string, destination = boundedLog(stderr)): Logger {
  const options = {
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  return pino(options, { write: (line) => destination.write(inertJson(line)) });
}

/** Something that is true for now. It is logged when it begins or changes, and `ended` when it no longer is. */
interface Fact {
  readonly state: string;
  readonly level: 'info' | 'warn' | 'error';
  readonly fields: { readonly owner?: string; readonly source?: string } & Readonly<Record<string, unknown>>;
  readonly message: string;
  readonly ended?: string;
}

const about = ({ id, source, name, namespace }: Owner): Fact['fields'] => ({
  owner: id,
  source,
  name: name && clip(name, 256),
  namespace,
});

function statusFact(owner: Owner, status: Status): Fact {
  const { phase, reason, because, message, resources, shadows } = status;
  return {
    state: [phase, reason, because, shadows.length > 0].join(),
    level: phase === 'Failed' ? 'error' : phase === 'Held' || shadows.length > 0 ? 'warn' : 'info',
    fields: { ...about(owner), phase, reason, because, resources: resources.length },
    message,
    ended: isOpenLeak(status) ? 'this owner is no longer a leak' : undefined,
  };
}

function* factsOf(passResult: PassResult, collectedBefore: ReadonlySet<string>): Generator<[string, Fact]> {
  const { ledger, answers, notes } = passResult;
  for (const serverAnswer of answers) {
    const { source } = serverAnswer;
    const blind = blindness(serverAnswer);
    if (blind) {
      const { reason, message } = blind;
      const fields = { source, blind: reason };
      const ended = 'the agent can check this scheduler again, and is no longer blind';
      yield [`blind ${source}`, { state: reason, level: 'error', fields, message, ended }];
    }
    if (serverAnswer.unseen) {
      const { daemon, reason, message } = serverAnswer.unseen;
      const [fields, ended] = [{ source: daemon, blind: reason }, `${daemon} is no longer reported as unreadable`];
      yield [`blind ${daemon}`, { state: reason, level: 'error', fields, message, ended }];
    }
    for (const { owner, verdict } of serverAnswer.judged) {
      if (serverAnswer.blind || verdict.is === 'unwanted' || verdict.reason === 'Wanted') continue;
      if (ledger.owners[ownerKey(owner)]?.statuses.length) continue;
      const { reason, message } = verdict;
      yield [`kept ${ownerKey(owner)}`, { state: reason, level: 'info', fields: { ...about(owner), reason }, message }];
    }
  }
  for (const { owner, status, at } of ledger.collected) {
    if (!collectedBefore.has(`${ownerKey(owner)}@${at}`)) yield [ownerKey(owner), statusFact(owner, status)];
  }
  for (const [key, { owner, statuses }] of Object.entries(notableOwners(ledger))) {
    for (const status of statuses)
      yield [isOpenLeak(status) ? key : `${key} ${status.reason}`, statusFact(owner, status)];
  }
  const warnings = ledger.damaged === undefined ? notes : [...notes, damageWarning(ledger.damaged)];
  for (const message of warnings) yield [message, { state: '', level: 'warn', fields: {}, message }];
}

/** Logs one line for each change of state. If owners are named, it leaves out the others. */
export function changeLog(log: Logger, named: readonly string[] = []): Listener {
  const isShown = ([, { fields }]: [string, Fact]): boolean =>
    named.length === 0 || fields.owner === undefined || named.includes(fields.owner);
  let known = new Map<string, Fact>();
  let collected: Set<string> | undefined;
  let failure: string | undefined;
  return {
    planned(passResult) {
      const nowCollected = new Set(passResult.ledger.collected.map(({ owner, at }) => `${ownerKey(owner)}@${at}`));
      const facts = new Map([...factsOf(passResult, collected ?? nowCollected)].filter(isShown));
      for (const [key, { state, level, fields, message }] of facts) {
        if (known.get(key)?.state !== state) log[level](fields, clip(message, 1024));
      }
      for (const [key, { fields, ended }] of known) {
        if (ended && !facts.has(key)) log.info({ owner: fields.owner, source: fields.source }, ended);
      }
      known = facts;
      collected = nowCollected;
    },
    passed(result) {
      const message = result instanceof Error ? result.message : undefined;
      if (message !== undefined && message !== failure) log.error(`the pass failed: ${message}`);
      if (message === undefined && failure !== undefined) log.info('passes succeed again');
      failure = message;
    },
  };
}
