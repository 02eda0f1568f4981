// Chooses the Nomad client that allocgc works for, once, when it starts.
import { existsSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { walkProcesses } from '../../host/processes.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { isUuid } from '../../model/owner.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { type AgentSettings, merged, settingsOfPath } from './agent-settings.ts';
import { allocDirOf, type Note, runningClients, settingsOfAgent } from './agents.ts';
import { layoutOf } from './layout.ts';

const CONFIG_DIRS = ['/etc/nomad.d', '/etc/nomad'];
const USUAL_DATA_DIRS = ['/opt/nomad/data', '/opt/nomad', '/var/lib/nomad'];

/** allocgc's own settings. */
export interface Given {
  readonly dataDir?: string;
  readonly allocDir?: string;
  /** As Nomad's `-config`. */
  readonly config?: readonly string[];
}

export interface FoundClient {
  readonly settings: AgentSettings;
  /** The running agent that the settings are from. */
  readonly agent?: string;
  readonly isDev?: boolean;
}

export function readNodeId(host: Host, stateDir: string | undefined): string | undefined {
  const id = stateDir && unlessAbsent(() => readFileSync(host.at(`${stateDir}/client-id`), 'utf8'))?.trim();
  return isUuid(id) ? id : undefined;
}

/** Each usual directory as a whole. If that is no client's, its files may be those of several agents. */
function usualSettings(host: Host, note: Note): AgentSettings[] {
  return CONFIG_DIRS.filter((path) => existsSync(host.at(host.resolve(path)))).flatMap((path) => {
    try {
      const files = settingsOfPath(host, path);
      return readNodeId(host, layoutOf(host, merged(files)).stateDir) ? [merged(files)] : files;
    } catch (error) {
      note(messageOf(error));
      return [];
    }
  });
}

const lazy = <T>(read: () => T): (() => T) => {
  let kept: { value: T } | undefined;
  return () => (kept ??= { value: read() }).value;
};

/** A wrong `--nomad-data-dir` is named also where the host's processes cannot be seen. */
function unlessBlind(list: () => ProcessFacts[]): ProcessFacts[] {
  try {
    return list();
  } catch (error) {
    if (error instanceof Blind) return [];
    throw error;
  }
}

/** The kinds of evidence, the best first. Each is read only if the ones before it show no client. */
function cluesOf(host: Host, given: Given, list: () => ProcessFacts[], note: Note): (() => FoundClient[])[] {
  const processes = lazy(given.dataDir ? () => unlessBlind(list) : list);
  const agents = lazy(() =>
    runningClients(processes()).map((agent) => ({
      settings: settingsOfAgent(host, agent, { processes: processes(), note }),
      agent: agent.id,
      isDev: agent.stateDir === undefined,
    })),
  );
  const running = (isDev: boolean) => () => agents().filter((one) => one.isDev === isDev);
  const stopped = (read: () => AgentSettings[]) => () => read().map((settings) => ({ settings }));
  const { config, dataDir } = given;
  if (config) return [stopped(() => [merged(config.flatMap((path) => settingsOfPath(host, posix.resolve(path))))])];

  const configured = lazy(() => usualSettings(host, note));
  if (dataDir) return [stopped(configured), stopped(() => [{ dataDir }]), running(false), running(true)];
  const ofHelpers = (): AgentSettings[] =>
    [...new Set(processes().flatMap((one) => allocDirOf(one) ?? []))].flatMap(
      (allocDir) =>
        configured().find((settings) => layoutOf(host, settings).allocDirs.includes(allocDir)) ??
        (posix.basename(allocDir) === 'alloc' ? { dataDir: posix.dirname(allocDir) } : []),
    );
  const usual = (): AgentSettings[] => USUAL_DATA_DIRS.map((path) => ({ dataDir: path }));
  // A -dev agent comes last: somebody may try one out on a node whose real client is down.
  return [running(false), stopped(ofHelpers), stopped(configured), stopped(usual), running(true)];
}

/**
 * Undefined when none is given and the host has no client.
 * @param note is told of each configuration that could not be read, and was passed over
 */
export function findClient(host: Host, given: Given, note: Note, list = walkProcesses): FoundClient | undefined {
  const resolved = (path: string): string => host.resolve(posix.resolve(path));
  if (given.allocDir && !existsSync(host.at(resolved(given.allocDir))))
    throw new Error(`--nomad-alloc-dir: ${resolved(given.allocDir)} does not exist`);
  const dataDir = given.dataDir && posix.resolve(given.dataDir) + (given.dataDir.endsWith('/') ? '/' : '');
  const isChosen = ({ settings }: FoundClient): boolean =>
    !dataDir || (settings.dataDir !== undefined && resolved(settings.dataDir) === resolved(dataDir));

  for (const clue of cluesOf(host, { ...given, dataDir }, list, note)) {
    const found = new Map<string, FoundClient>();
    // As with Nomad itself, a flag replaces what the files say.
    const flags = given.config && dataDir ? { dataDir } : {};
    for (const one of clue().map((client) => ({ ...client, settings: { ...client.settings, ...flags } }))) {
      const { stateDir } = layoutOf(host, one.settings);
      if (isChosen(one) && (one.isDev === true || readNodeId(host, stateDir)))
        found.set(stateDir ?? `-dev agent ${one.agent ?? ''}`, one);
    }
    if (found.size > 1) {
      throw new Error(
        `this host has several Nomad clients (${[...found.keys()].join(', ')}). Choose one with --nomad-data-dir or --nomad-config.`,
      );
    }
    if (found.size === 1) return [...found.values()][0];
  }
  if (given.config) {
    throw new Error(`--nomad-config: its data_dir or state_dir is not that of a Nomad client: it has no node ID`);
  }
  if (!dataDir) return undefined;
  throw new Error(
    `--nomad-data-dir: ${resolved(dataDir)} is not the data_dir of a Nomad client: it has no node ID in client/client-id. If the client has its own state_dir, give --nomad-config.`,
  );
}
