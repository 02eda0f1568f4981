// The Nomad clients that run on this host, and what each shows of its directories.
import { readlinkSync } from 'node:fs';
import { posix } from 'node:path';
import type { Host } from '../../host/host.ts';
import { argumentsOf, descriptorsOf, withoutDeleted } from '../../host/processes.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { messageOf } from '../../model/verdict.ts';
import {
  type AgentSettings,
  configPathsOf,
  isDevMode,
  merged,
  settingsOfFlags,
  settingsOfPath,
} from './agent-settings.ts';
import { isNomad, logPlace } from './helpers.ts';
import { layoutOf } from './layout.ts';

const STATE_DB = /^(\/.*)\/state\.db$/s;

export interface Agent {
  /** As `pid@start`. */
  readonly id: string;
  readonly process: ProcessFacts;
  readonly args: readonly string[];
  readonly descriptors: readonly string[];
  /** Where it holds its state database open. A `-dev` agent has none. */
  readonly stateDir?: string;
}

export type Note = (problem: string) => void;

/** A server is not among them: it has no state database. */
export function runningClients(processes: readonly ProcessFacts[]): Agent[] {
  return processes.filter(isNomad).flatMap((process) => {
    const args = argumentsOf(process);
    if (args[0] !== 'agent') return [];
    const descriptors = descriptorsOf(process);
    const stateDir = descriptors.map((path) => STATE_DB.exec(withoutDeleted(path))?.[1]).find(Boolean);
    const id = `${process.pid}@${process.started}`;
    return stateDir || isDevMode(args) ? [{ id, process, args, descriptors, stateDir }] : [];
  });
}

/** The `alloc_dir` that a log helper writes to. */
export const allocDirOf = (helper: ProcessFacts): string | undefined =>
  isNomad(helper) ? descriptorsOf(helper).map(logPlace).find(Boolean)?.allocDir : undefined;

/** Nomad's default layout around a state directory. */
export const settingsAround = (stateDir: string): AgentSettings =>
  posix.basename(stateDir) === 'client' ? { dataDir: posix.dirname(stateDir) } : { stateDir };

function settingsOfFiles(host: Host, { process, args }: Agent, note: Note): AgentSettings {
  try {
    const paths = configPathsOf(args).map((path) => posix.resolve(readlinkSync(`${process.procDir}/cwd`), path));
    return merged(paths.flatMap((path) => settingsOfPath(host, path)));
  } catch (error) {
    note(messageOf(error));
    return {};
  }
}

/**
 * Its files may have been edited since it read them. So they count only if they lead to the state database that it has
 * open, and the directory that its own log helpers write to replaces their `alloc_dir`.
 * @param known what to go on from when the files do not count
 */
export function settingsOfAgent(
  host: Host,
  agent: Agent,
  { processes, known, note }: { processes: readonly ProcessFacts[]; known?: AgentSettings; note: Note },
): AgentSettings {
  const flags = settingsOfFlags(agent.args);
  const told = { ...settingsOfFiles(host, agent, note), ...flags };
  const { stateDir } = agent;
  const fits = stateDir === undefined || layoutOf(host, told).stateDir === stateDir;
  const settings = fits ? told : { ...(known ?? settingsAround(stateDir)), ...flags, stateDir };
  if (stateDir === undefined && layoutOf(host, settings).allocDirs.length === 0) return settings;
  for (const child of processes) {
    const allocDir = child.parent === agent.process.pid ? allocDirOf(child) : undefined;
    if (allocDir) return layoutOf(host, settings).allocDirs.includes(allocDir) ? settings : { ...settings, allocDir };
  }
  return settings;
}
