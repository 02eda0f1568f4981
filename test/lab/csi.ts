import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { IMAGE } from './docker.ts';
import { mountsNaming } from './inventory.ts';
import { type Spec, SURVIVES, type WebOptions } from './jobs.ts';
import { PROJECT } from './lab-host.ts';
import type { Nomad } from './nomad.ts';
import { until } from './wait.ts';

const MODES = { AccessMode: 'multi-node-multi-writer', AttachmentMode: 'file-system' };
export const USAGE = 'rw-file-system-multi-node-multi-writer';

export const PROGRAM = join(PROJECT, 'test/lab/csi-plugin.js');
/** The image has only busybox, so the plugin's container borrows the machine's Node. */
export const BORROWED = [
  process.execPath,
  '/usr/lib',
  '/lib',
  '/lib64',
  PROJECT,
  realpathSync(join(PROJECT, 'node_modules')),
].filter(existsSync);

export interface PluginOptions {
  driver?: 'raw_exec' | 'docker';
  staging?: boolean;
}

/** The lab's CSI node plugin, run by Nomad as a system job. A volume `x` has the external ID `ext-x`. */
export class Plugin {
  readonly #nomad: Nomad;
  readonly #dir: string;
  /** Its mounts as the host sees them, and as it does. */
  readonly root: string;
  baseDir = '';
  allocation = '';

  private constructor(nomad: Nomad) {
    this.#nomad = nomad;
    this.#dir = nomad.host.file('csi');
    this.root = `${nomad.dataDir}/client/csi/node/lab`;
  }

  static async start(nomad: Nomad, { driver = 'raw_exec', staging = true }: PluginOptions = {}): Promise<Plugin> {
    const plugin = new Plugin(nomad);
    const dir = plugin.#dir;
    mkdirSync(dir);
    const program = {
      command: process.execPath,
      args: [PROGRAM, dir, ...(staging ? [] : ['unstaged'])],
    };
    const volumes = [`${dir}:${dir}`, ...BORROWED.map((path) => `${path}:${path}:ro`)];
    plugin.baseDir = driver === 'docker' ? '/local/csi' : plugin.root;
    const task: Spec = {
      Name: 'plugin',
      Driver: driver,
      Resources: { CPU: 20, MemoryMB: 256 },
      Config: driver === 'docker' ? { ...program, image: IMAGE, cap_add: ['sys_admin'], volumes } : program,
      CSIPluginConfig: {
        ID: 'lab',
        Type: 'node',
        MountDir: '/csi',
        StagePublishBaseDir: driver === 'docker' ? undefined : plugin.root,
      },
    };
    plugin.allocation = await nomad.run({
      ID: 'plugin',
      Type: 'system',
      Datacenters: ['dc1'],
      TaskGroups: [{ Name: 'csi', ...SURVIVES, Tasks: [task] }],
    });
    await plugin.healthy();
    return plugin;
  }

  async healthy(): Promise<void> {
    await until(
      'the plugin is healthy',
      async () => (await this.#nomad.api('GET', '/v1/plugin/csi/lab')).NodesHealthy > 0,
    );
  }

  /** Registers a volume, and returns the directory that holds its data. */
  async addVolume(ID: string): Promise<string> {
    const data = `${this.#dir}/volumes/ext-${ID}`;
    mkdirSync(data, { recursive: true });
    const volume = { ID, Name: ID, ExternalID: `ext-${ID}`, PluginID: 'lab', RequestedCapabilities: [MODES] };
    await this.#nomad.api('PUT', `/v1/volume/csi/${ID}`, { Volumes: [volume] });
    return data;
  }

  /** Its unpublish and unstage calls, as "Method external-ID path", with the path below its base directory. */
  releases(): string[] {
    const calls = readFileSync(`${this.#dir}/calls.log`, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    return calls
      .filter(({ method }) => method.startsWith('NodeUn'))
      .map(
        ({ method, volumeId, path }) =>
          `${method} ${volumeId} ${path.startsWith(this.baseDir) ? path.slice(this.baseDir.length) : `WRONG ${path}`}`,
      );
  }

  /** Where this cluster's release stages a volume of the default namespace. */
  staged(volume: string): string {
    return stagedIn(this.#nomad.isAtLeast('1.8') ? 'default' : undefined, volume);
  }

  /** What is mounted under its root. */
  async mounts(): Promise<string[]> {
    return (await mountsNaming(this.#nomad.host, `${this.root}/`)).map((point) => point.slice(this.root.length));
  }

  misbehave(does: 'fail' | 'hang', method: string, volume: string): void {
    writeFileSync(`${this.#dir}/fault.json`, JSON.stringify({ does, method, volumeId: `ext-${volume}` }));
  }

  behave(): void {
    rmSync(`${this.#dir}/fault.json`);
  }
}

export const published = (allocation: string, volume: string) => `/per-alloc/${allocation}/${volume}/${USAGE}`;
/** Before Nomad 1.8, a staging path has no namespace in it. */
export const stagedIn = (namespace: string | undefined, volume: string) =>
  join('/staging', namespace ?? '', volume, USAGE);

/** Gives a web job's one task this volume at /data. */
export const withVolume = (Source: string, task: Spec = {}, group: Spec = {}): WebOptions => ({
  group: { Volumes: { data: { Name: 'data', Type: 'csi', Source, ...MODES } }, ...group },
  task: { VolumeMounts: [{ Volume: 'data', Destination: '/data' }], ...task },
  others: [],
});
