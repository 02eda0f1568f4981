import { setTimeout as sleep } from 'node:timers/promises';
import {
  acceptedUnixSockets,
  argumentsOf,
  descriptorsOf,
  isSameProcess,
  programOf,
  rootOf,
  signalProcess,
  walkProcesses,
} from '../../host/processes.ts';
import type { Collector } from '../../model/collector.ts';
import type { Process, ProcessFacts } from '../../model/kinds/runtime.ts';

/** A helper that has not flushed its logs and exited by then is killed. */
const TERM_PATIENCE_MS = 1000;
const POLL_MS = 25;

/** Selects the processes for which the more expensive facts are read. */
export interface Interest {
  inspects(process: ProcessFacts): boolean;
  needsRoot(process: ProcessFacts, parent: ProcessFacts | undefined): boolean;
}

/** Lists every process, and ends those that a source attributes to a leak. */
export function processCollector(interest: Interest): Collector<Process> {
  return {
    name: 'processes',
    kinds: ['process', 'idle-helper'],
    list(context) {
      const processes = context.once(walkProcesses);
      const accepted = acceptedUnixSockets();
      const byPid = new Map(processes.map((facts) => [facts.pid, facts]));
      // V8 builds an object many times faster when no new field follows a leading spread.
      return processes.map((facts) => ({
        kind: 'process',
        id: `${facts.pid}@${facts.started}`,
        detail: programOf(facts),
        step: 'helper',
        self: facts.pid === process.pid,
        inspected: interest.inspects(facts) ? inspect(facts, accepted) : undefined,
        root: interest.needsRoot(facts, byPid.get(facts.parent)) ? rootOf(facts) : undefined,
        ...facts,
      }));
    },
    remove: (batch, { signal }) => batch.map((helper) => end(helper, signal)),
    kill: (task, name) => Promise.resolve(signalProcess(task, name ?? 'SIGTERM')),
  };
}

function inspect(facts: ProcessFacts, accepted: ReadonlySet<string>): Process['inspected'] {
  const descriptors = descriptorsOf(facts);
  return { args: argumentsOf(facts), descriptors, serving: descriptors.some((target) => accepted.has(target)) };
}

async function end(helper: Process, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  signalProcess(helper, 'SIGTERM');
  for (let waitedMs = 0; isSameProcess(helper); waitedMs += POLL_MS) {
    signal.throwIfAborted();
    if (waitedMs === TERM_PATIENCE_MS) signalProcess(helper, 'SIGKILL');
    await sleep(POLL_MS, undefined, { signal });
  }
}
