import { posix } from 'node:path';
import type { Host } from '../../host/host.ts';
import type { AgentSettings } from './agent-settings.ts';

/** Where a Nomad client keeps its files. The paths have no symlink in them, which is how the kernel reports them. */
export interface Layout {
  /** It has the node ID and the CSI mounts. Absent when a `-dev` agent has put nothing there. */
  readonly stateDir?: string;
  /** Its `alloc_dir`. Only `-dev` has several, because it makes a new one at each start. */
  readonly allocDirs: readonly string[];
  /** The `alloc_dir` as it was configured, which is how Docker and Podman report it. */
  readonly configuredAllocDir?: string;
  /** Its `alloc_mounts_dir`. */
  readonly mountsDirs: readonly string[];
  /** Each `socket_path` of its Podman driver, as it was written. */
  readonly podmanSockets?: readonly string[];
}

export const isAllocDir = ({ allocDirs, configuredAllocDir }: Layout, path: string): boolean =>
  path === configuredAllocDir || allocDirs.includes(path);

/** Applies Nomad's defaults. What the settings leave open is left out. */
export function layoutOf(host: Host, settings: AgentSettings): Layout {
  const { dataDir } = settings;
  const stateDir = settings.stateDir ?? (dataDir && `${dataDir}/client`);
  const allocDir = settings.allocDir ?? (dataDir && `${dataDir}/alloc`);
  // Nomad cuts the text at its last slash. So this is beside a symlink, and inside a data_dir that ends in a slash.
  const mountsDir = settings.mountsDir ?? dataDir?.replace(/[^/]*$/, 'alloc_mounts');
  const resolved = (path: string | undefined): string[] => (path ? [host.resolve(posix.resolve(path))] : []);
  return {
    stateDir: resolved(stateDir)[0],
    allocDirs: resolved(allocDir),
    configuredAllocDir: allocDir && posix.resolve(allocDir),
    mountsDirs: resolved(mountsDir),
    podmanSockets: settings.podmanSockets,
  };
}
