import { closeSync, existsSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { CommandFailed } from '../../host/command.ts';
import { subdirectories, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { argumentsOf, descriptorsOf, outsideHost, walkProcesses, withoutDeleted } from '../../host/processes.ts';
import type { Reader } from '../../model/collector.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { isUuid, UUID } from '../../model/owner.ts';
import { Blind } from '../../model/verdict.ts';
import { isNomad } from './helpers.ts';

const CONFIG_DIRS = ['/etc/nomad.d', '/etc/nomad'];
const USUAL_DATA_DIRS = ['/opt/nomad/data', '/opt/nomad', '/var/lib/nomad'];
const STATE_DB = /^(\/.*)\/client\/state\.db$/s;
const IN_ALLOC_DIR = new RegExp(`^(/.*)/alloc/${UUID}/`, 's');

export interface ClientDirs {
  readonly dataDir: string;
  readonly allocDir: string;
}

/** The local Nomad client, as the host shows it. */
export interface Client extends ClientDirs {
  readonly nodeId: string;
  /** Its process, as `pid@start`. Absent while it is not running. */
  readonly agent?: string;
  /** A client with another data directory runs here too. */
  readonly hasSecondClient: boolean;
  /** The allocations that have a directory for a CSI plugin's socket. */
  readonly plugins: ReadonlySet<string>;
}

/** A client holds its state database open; a server has none. */
function runningClients(processes: readonly ProcessFacts[]): { agent: string; dataDir: string }[] {
  return processes
    .filter((one) => isNomad(one) && argumentsOf(one)[0] === 'agent')
    .flatMap((one) =>
      descriptorsOf(one).flatMap((descriptor) => {
        const dataDir = STATE_DB.exec(withoutDeleted(descriptor))?.[1];
        return dataDir ? [{ agent: `${one.pid}@${one.started}`, dataDir }] : [];
      }),
    );
}

function readNodeId(host: Host, dataDir: string): string | undefined {
  const id = unlessAbsent(() => readFileSync(host.at(`${dataDir}/client/client-id`), 'utf8'))?.trim();
  return isUuid(id) ? id : undefined;
}

function configuredDataDirs(host: Host): string[] {
  return CONFIG_DIRS.flatMap((directory) =>
    (unlessAbsent(() => readdirSync(host.at(host.resolve(directory)))) ?? [])
      .filter((name) => /\.(hcl|json)$/.test(name))
      .flatMap((name) => {
        const text = unlessAbsent(() => readFileSync(host.at(host.resolve(`${directory}/${name}`)), 'utf8'));
        return /^[\s{]*"?data_dir"?\s*[=:]\s*"([^"]+)"/m.exec(text ?? '')?.[1] ?? [];
      }),
  );
}

/** Takes the first kind of evidence that there is: a running client, its helpers, its configuration, the usual places. */
function detectDataDir(host: Host): string | undefined {
  const processes = walkProcesses();
  const clues = [
    () => runningClients(processes).map(({ dataDir }) => dataDir),
    () =>
      processes
        .filter(isNomad)
        .flatMap(descriptorsOf)
        .flatMap((path) => IN_ALLOC_DIR.exec(path)?.[1] ?? []),
    () => configuredDataDirs(host),
    () => USUAL_DATA_DIRS,
  ];
  for (const clue of clues) {
    const found = [...new Set(clue().map((path) => host.resolve(path)))].filter((path) => readNodeId(host, path));
    if (found.length > 1) {
      throw new Error(`this host has several Nomad clients (${found.join(', ')}). Choose one with --nomad-data-dir.`);
    }
    if (found[0]) return found[0];
  }
  return undefined;
}

/** Undefined when none is given and the host has no client. */
export function findClientDirs(host: Host, given: Partial<ClientDirs>): ClientDirs | undefined {
  const dataDir = given.dataDir ? host.resolve(posix.resolve(given.dataDir)) : detectDataDir(host);
  if (dataDir === undefined) return undefined;
  if (!readNodeId(host, dataDir)) {
    throw new Error(
      `--nomad-data-dir: ${dataDir} is not the data_dir of a Nomad client: it has no node ID in client/client-id`,
    );
  }
  const allocDir = host.resolve(posix.resolve(given.allocDir ?? `${dataDir}/alloc`));
  if (given.allocDir && !existsSync(host.at(allocDir)))
    throw new Error(`--nomad-alloc-dir: ${allocDir} does not exist`);
  return { dataDir, allocDir };
}

/** Lists exactly one client. The node ID is read every time, since wiping a client gives it a new one. */
export function clientReader(host: Host, dirs: ClientDirs): Reader<Client> {
  return {
    name: 'the Nomad client',
    async list(context) {
      const clients = runningClients(context.once(walkProcesses));
      const nodeId = readNodeId(host, dirs.dataDir);
      if (!nodeId) throw new Blind('NoNodeId', `${dirs.dataDir}/client/client-id contains no node ID`);
      const agent = clients.find(({ dataDir }) => dataDir === dirs.dataDir)?.agent;
      if (!agent) await requireNoHiddenClient(host, dirs.dataDir, context.signal);
      const plugins = new Set(subdirectories(host.at(`${dirs.dataDir}/client/csi/plugins`)));
      return [
        { ...dirs, nodeId, agent, hasSecondClient: clients.some(({ dataDir }) => dataDir !== dirs.dataDir), plugins },
      ];
    },
  };
}

/** Safety rule 4: a running client locks its database. If we cannot see that client, we cannot see its tasks. */
async function requireNoHiddenClient(host: Host, dataDir: string, signal: AbortSignal): Promise<void> {
  const fd = unlessAbsent(() => openSync(host.at(`${dataDir}/client/state.db`), 'r'));
  if (fd === undefined) return;
  try {
    // A client that was killed keeps its lock a moment longer than it shows in /proc.
    await host.run('flock', ['--shared', '--wait', '1', '3'], { fd, signal });
  } catch (error) {
    if (!(error instanceof CommandFailed && error.status === 1)) throw error;
    if (runningClients(walkProcesses()).length > 0) throw new Blind('ClientStarting', 'the client is still starting');
    throw outsideHost('its state is locked by a process that allocgc cannot see');
  } finally {
    closeSync(fd);
  }
}
