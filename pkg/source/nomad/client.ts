import { closeSync, openSync } from 'node:fs';
import { CommandFailed } from '../../host/command.ts';
import { subdirectories, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { outsideHost, walkProcesses } from '../../host/processes.ts';
import type { ReadContext, Reader } from '../../model/collector.ts';
import { Blind } from '../../model/verdict.ts';
import { type Agent, runningClients, settingsOfAgent } from './agents.ts';
import { withTemporaryDirs } from './dev-agent.ts';
import { type FoundClient, readNodeId } from './find-client.ts';
import { type Layout, layoutOf } from './layout.ts';

/** The local Nomad client, as the host shows it. */
export interface Client extends Layout {
  readonly nodeId: string;
  /** Its process, as `pid@start`. Absent while it is not running. */
  readonly agent?: string;
  /** A client with other directories runs here too. */
  readonly hasSecondClient: boolean;
  /** The allocations that have a directory for a CSI plugin's socket. */
  readonly plugins: ReadonlySet<string>;
}

export interface ClientReader extends Reader<Client> {
  /** Its directories in this observation, for the collectors that list them. */
  layoutIn(context: ReadContext): Layout;
}

export interface ClientOptions {
  /** `--nomad-alloc-dir`, which replaces whatever is detected. */
  readonly allocDir?: string;
  readonly devNodeId: (agent: Agent, signal: AbortSignal) => Promise<string>;
}

/** The same process is the same `-dev` agent. After a restart, it takes the only one that runs. */
function devAgentAmong(agents: readonly Agent[], last: string | undefined): Agent {
  const all = agents.filter(({ stateDir }) => stateDir === undefined);
  const agent = all.find(({ id }) => id === last) ?? (all.length === 1 ? all[0] : undefined);
  if (agent) return agent;
  const why = all.length === 0 ? 'is not running' : 'has ended, and several others run';
  throw new Blind('NoNodeId', `the Nomad -dev agent ${why}. Only a running -dev agent has a node ID.`);
}

/**
 * Lists exactly one client. Its settings are read once for each of its starts, and kept while it is down.
 * The node ID is read every time, since wiping a client gives it a new one.
 */
export function clientReader(host: Host, found: FoundClient, { allocDir, devNodeId }: ClientOptions): ClientReader {
  const withLayout = (one: FoundClient): FoundClient & { layout: Layout } => ({
    ...one,
    layout: layoutOf(host, { ...one.settings, ...(allocDir ? { allocDir } : {}) }),
  });
  let known = withLayout(found);

  function observe(context: ReadContext): { layout: Layout; agent?: Agent; hasSecondClient: boolean } {
    const processes = context.once(walkProcesses);
    const agents = runningClients(processes);
    const agent = found.isDev
      ? devAgentAmong(agents, known.agent)
      : agents.find(({ stateDir }) => stateDir === known.layout.stateDir);
    const lacksAllocDir = (): boolean => !found.isDev && known.layout.allocDirs.length === 0;
    if (agent && (agent.id !== known.agent || lacksAllocDir())) {
      const note = (problem: string): void => context.note(problem);
      const settings = settingsOfAgent(host, agent, { processes, known: known.settings, note });
      known = withLayout({ settings, agent: agent.id });
    }
    if (lacksAllocDir()) {
      throw new Blind('HostUnreadable', "cannot find the Nomad client's alloc_dir. Give it with --nomad-alloc-dir.");
    }
    const hasSecondClient = agents.some((other) => other !== agent);
    if (!agent || !found.isDev) return { layout: known.layout, agent, hasSecondClient };
    // Safety rule 2: nothing shows which of two -dev agents a temporary directory belongs to.
    if (known.layout.allocDirs.length === 0 && agents.some((other) => other !== agent && !other.stateDir)) {
      throw new Blind('NoNodeId', 'several Nomad -dev agents run, and their directories cannot be told apart');
    }
    return { layout: withTemporaryDirs(host, agent, known.layout), agent, hasSecondClient };
  }

  return {
    name: 'the Nomad client',
    layoutIn: (context) => context.once(observe).layout,
    async list(context) {
      const { layout, agent, hasSecondClient } = context.once(observe);
      const { stateDir } = layout;
      const nodeId = agent && found.isDev ? await devNodeId(agent, context.signal) : readNodeId(host, stateDir);
      if (!nodeId) throw new Blind('NoNodeId', `${stateDir ?? ''}/client-id contains no node ID`);
      if (!agent && stateDir) await requireNoHiddenClient(host, stateDir, context.signal);
      const plugins = new Set(stateDir ? subdirectories(host.at(`${stateDir}/csi/plugins`)) : []);
      return [{ ...layout, nodeId, agent: agent?.id, hasSecondClient, plugins }];
    },
  };
}

/** Safety rule 4: a running client locks its database. If we cannot see that client, we cannot see its tasks. */
async function requireNoHiddenClient(host: Host, stateDir: string, signal: AbortSignal): Promise<void> {
  const fd = unlessAbsent(() => openSync(host.at(`${stateDir}/state.db`), 'r'));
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
