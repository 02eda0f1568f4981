import { programOf, withoutDeleted } from '../../host/processes.ts';
import type { Process, ProcessFacts } from '../../model/kinds/runtime.ts';
import { UUID } from '../../model/owner.ts';

const LOG_FILE = new RegExp(
  `^(/.*)/(${UUID})/alloc/logs/(?:\\.([^/]+)\\.std(?:out|err)\\.fifo|([^/]+)\\.std(?:out|err)\\.\\d+)$`,
  's',
);

const EXECUTOR_LOG = new RegExp(`^(/.*)/(${UUID})/([^/]+)/(?:\\3-)?executor\\.out$`, 's');

/** Packagers rename and wrap the binary: `nomad-1.6`, `.nomad-wrapped`. */
export const isNomad = (process: ProcessFacts): boolean => /^\.?nomad(?:$|[-_.\d])/.test(programOf(process));

/** Where a descriptor places its process. */
export interface Place {
  readonly allocDir: string;
  readonly id: string;
  readonly task: string;
}

export interface Helper extends Place {
  readonly role: 'logmon' | 'docker_logger' | 'executor';
  readonly process: Process;
  /** A Nomad client is connected to it. */
  readonly connected: boolean;
  /** Its allocation's directory has been deleted. */
  readonly directoryDeleted: boolean;
}

export function logPlace(descriptor: string): Place | undefined {
  const [, allocDir, id, fifoTask, fileTask] = LOG_FILE.exec(withoutDeleted(descriptor)) ?? [];
  const task = fifoTask ?? fileTask;
  return allocDir && id && task ? { allocDir, id, task } : undefined;
}

/**
 * Safety rule 8: it takes the Nomad executable, the exact arguments, and descriptors that agree on one task.
 * A helper that has only just started has no such descriptors, and is left alone.
 */
export function helperOf(process: Process): Helper | undefined {
  const { args, descriptors, serving } = process.inspected ?? { args: [], descriptors: [], serving: false };
  const [role, settings] = args;
  const isLogger = args.length === 1 && (role === 'logmon' || role === 'docker_logger');
  if (!isNomad(process) || !(isLogger || (args.length === 2 && role === 'executor'))) return undefined;

  const placeOf = role === 'executor' ? (path: string) => executorPlace(path, settings) ?? logPlace(path) : logPlace;
  const logs = descriptors.filter(placeOf);
  const [place, ...others] = logs.flatMap((descriptor) => placeOf(descriptor) ?? []);
  if (!place || others.some(({ allocDir, id }) => allocDir !== place.allocDir || id !== place.id)) return undefined;
  const directoryDeleted = logs.every((descriptor) => descriptor !== withoutDeleted(descriptor));
  return { ...place, role, process, connected: serving, directoryDeleted };
}

/** An executor holds open the log file that its JSON argument names. */
function executorPlace(descriptor: string, settings = ''): Place | undefined {
  const [, allocDir, id, task] = EXECUTOR_LOG.exec(withoutDeleted(descriptor)) ?? [];
  return allocDir && id && task && settings.includes(`/${id}/`) ? { allocDir, id, task } : undefined;
}
