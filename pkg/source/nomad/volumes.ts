import { isRunning } from '../../model/owner.ts';
import { isLive, type Resource } from '../../model/resource.ts';
import type { JudgedOwner } from '../../model/source.ts';
import { ANYTHING, volumeUse } from '../../model/use.ts';
import { messageOf, type Verdict } from '../../model/verdict.ts';
import { judgeUnused, unusedResources } from '../verdicts.ts';
import { lastUserAmong, pluginDown, withoutPlugin } from '../volumes.ts';
import { type AllocationOnHost, NOMAD } from './attribute.ts';
import type { Client } from './client.ts';
import { CLUSTER_UNPROVEN } from './cluster.ts';
import { type NomadVolumePath, pluginSocket, pluginUse } from './csi-layout.ts';
import type { Memo } from './memo.ts';
import type { Volume } from './schema.ts';

/** An allocation with its verdict. It has no memo when that is Unknown. */
export interface JudgedAllocation {
  readonly onHost: AllocationOnHost;
  readonly verdict: Verdict;
  readonly memo?: Memo;
}

export interface VolumeSetting {
  readonly client: Client;
  readonly stagings: readonly NomadVolumePath[];
  /** The volumes that wanted allocations have asked for. */
  readonly asked: ReadonlySet<string>;
  readonly isClusterProven: boolean;
  /** A process that is no allocation's binds this volume. */
  hasStranger(staging: NomadVolumePath): boolean;
  listVolumes(): Promise<readonly Volume[]>;
  answers(socket: string): Promise<boolean>;
}

type Known = NonNullable<Memo['volumes']>[number];
type ExternalId = { readonly externalId?: string; readonly why?: string };

const sameVolume = (a: { plugin: string; volume?: string }, b: { plugin: string; volume?: string }): boolean =>
  a.plugin === b.plugin && a.volume === b.volume;

/** Decides, for one pass, whose leak each staging mount is and how each volume's plugin is to be called. */
export class Volumes {
  readonly #allocations: readonly JudgedAllocation[];
  readonly #setting: VolumeSetting;
  /** The staging paths that nobody uses, each with the leak that it goes with, if there is one. */
  readonly #released: readonly { path: NomadVolumePath; lastUser?: JudgedAllocation }[];
  #listed: Promise<readonly Volume[]> | undefined;

  constructor(allocations: readonly JudgedAllocation[], setting: VolumeSetting) {
    this.#allocations = allocations;
    this.#setting = setting;
    this.#released = setting.stagings.flatMap((staging) => {
      const volume = staging.volume ?? '';
      const users = allocations.filter(({ onHost }) => onHost.published.some((path) => path.volume === volume));
      // Safety rule 3. The planner's veto still waits for the publish paths of the unwanted users to go.
      if (setting.asked.has(volume) || users.some(({ verdict }) => verdict.is !== 'unwanted')) return [];
      if (users.length === 0 && staging.mounted && setting.hasStranger(staging)) return [];
      const lastUser = lastUserAmong(
        allocations,
        ({ onHost }) => onHost.published.some((path) => sameVolume(path, staging)),
        ({ memo }) => memo?.volumes?.some((known) => sameVolume(known, staging)),
      );
      return [{ path: { ...staging, vetoedBy: [volumeUse(volume), ANYTHING] }, lastUser }];
    });
  }

  /** An allocation's resources with its volumes made ready for removal, and what the ledger is to keep of them. */
  async of(allocation: JudgedAllocation, resources: Resource[]): Promise<{ resources: Resource[]; volumes?: Known[] }> {
    const { onHost, verdict, memo } = allocation;
    const staged = this.#released.filter(({ lastUser }) => lastUser === allocation).map(({ path }) => path);
    const paths = [...onHost.published, ...staged];
    const guarded = this.#guardPlugin(allocation, resources);
    if (!memo || paths.length === 0) return { resources: guarded };

    const volumes: Known[] = [];
    const ready: Resource[] = [];
    for (const path of paths) {
      const recorded = memo.volumes?.find((known) => sameVolume(known, path))?.externalId;
      const mustAsk = recorded === undefined && path.mounted;
      const id = mustAsk ? await this.#learn(path, memo.last?.namespace) : { externalId: recorded };
      if (path.volume !== undefined && !volumes.some((known) => sameVolume(known, path))) {
        volumes.push({ plugin: path.plugin, volume: path.volume, externalId: id.externalId });
      }
      ready.push(verdict.is === 'unwanted' ? await this.#prepare(path, id) : path);
    }
    return { resources: [...guarded.filter(({ kind }) => kind !== 'csi-mount'), ...ready], volumes };
  }

  /** The staging paths that go with no allocation. */
  unused(): Promise<JudgedOwner[]> {
    return Promise.all(
      this.#released
        .filter(({ lastUser }) => !lastUser)
        .map(async ({ path }) => {
          const ready = path.mounted ? await this.#prepare(path, await this.#learn(path, undefined)) : path;
          const judged = judgeUnused(unusedResources(NOMAD, `${path.plugin}/${path.relative}`, [ready]));
          if (this.#setting.isClusterProven || judged.verdict.is !== 'unwanted') return judged;
          return { ...judged, verdict: { ...judged.verdict, holds: [CLUSTER_UNPROVEN] } };
        }),
    );
  }

  /** Safety rule 8: a plugin goes last. It is needed to unmount its volumes, and may be what serves them. */
  #guardPlugin({ onHost, memo }: JudgedAllocation, resources: Resource[]): Resource[] {
    const declared = memo?.last?.plugins?.map(({ id }) => pluginUse(id));
    const vetoedBy = declared ?? (this.#setting.client.plugins.has(onHost.owner.id) ? [pluginUse()] : []);
    return vetoedBy.length === 0 ? resources : resources.map((one) => (isLive(one) ? { ...one, vetoedBy } : one));
  }

  /** Finds the storage provider's ID on the server. A path names no namespace, so without one it takes a single match. */
  async #learn(path: NomadVolumePath, namespace: string | undefined): Promise<ExternalId> {
    try {
      const within = path.namespace ?? namespace;
      const matches = (await (this.#listed ??= this.#setting.listVolumes())).filter(
        ({ ID, PluginID, Namespace }) =>
          ID === path.volume && PluginID === path.plugin && Namespace === (within ?? Namespace),
      );
      if (matches.length === 1) return { externalId: matches[0]?.ExternalID || path.volume };
      return { why: `the server lists ${matches.length === 0 ? 'no such volume' : 'that name in several namespaces'}` };
    } catch (error) {
      return { why: messageOf(error) };
    }
  }

  async #prepare(path: NomadVolumePath, { externalId, why = '' }: ExternalId): Promise<NomadVolumePath> {
    if (!path.mounted) return path;
    const plugin = await this.#findPlugin(path.plugin);
    if (!plugin) return pluginDown(path, path.plugin);
    if (externalId === undefined) {
      return withoutPlugin(
        path,
        'VolumeUnknown',
        `the external ID of volume ${path.volume ?? ''} is not known: ${why}`,
      );
    }
    return {
      ...path,
      call: { socket: plugin.socket, volumeId: externalId, path: `${plugin.baseDir}/${path.relative}` },
    };
  }

  /** A wanted allocation of the plugin if one answers, or else any that does. */
  async #findPlugin(id: string): Promise<{ socket: string; baseDir: string } | undefined> {
    const rank = ({ verdict }: JudgedAllocation): number => (verdict.is === 'keep' ? 0 : 1);
    const plugins = this.#allocations.filter(({ memo, onHost }) => memo?.last?.plugins?.length && isRunning(onHost));
    for (const { onHost, memo } of plugins.sort((a, b) => rank(a) - rank(b))) {
      const baseDir = memo?.last?.plugins?.find((plugin) => plugin.id === id)?.baseDir;
      const socket = pluginSocket(this.#setting.client.stateDir ?? '', onHost.owner.id);
      if (baseDir !== undefined && (await this.#setting.answers(socket))) return { socket, baseDir };
    }
    return undefined;
  }
}
