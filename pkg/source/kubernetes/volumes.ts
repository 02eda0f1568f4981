import { type Resource, UNSEEN } from '../../model/resource.ts';
import type { Judged } from '../../model/source.ts';
import { judgeUnused, unusedHolding } from '../verdicts.ts';
import { heirAmong, pluginDown, withoutPlugin } from '../volumes.ts';
import type { Pod } from './api.ts';
import { KUBERNETES, type PodHolding } from './attribute.ts';
import { NEEDS_PLUGIN, type PodVolumePath } from './csi-layout.ts';
import type { Memo } from './memo.ts';

export type FindPlugin = (driver: string) => Promise<string | undefined>;

export interface Ruling extends Judged {
  readonly holding: PodHolding;
  readonly memo?: Memo;
}

const usesOf = ({ published }: PodHolding): string[] => published.flatMap(({ volume }) => volume?.use ?? []);

/**
 * Whether a pod may be waiting for a volume that is staged and not yet published. Only its claim names the volume, so
 * any pod that is short of one counts for all of them.
 */
export function awaitsVolume({ spec, status, metadata }: Pod, holding: PodHolding | undefined): boolean {
  const claims = (spec.volumes ?? []).filter(
    ({ persistentVolumeClaim, ephemeral }) => persistentVolumeClaim ?? ephemeral,
  );
  const mounted = holding?.published.filter((path) => path.mounted) ?? [];
  return !metadata.deletionTimestamp && (status?.phase ?? 'Pending') === 'Pending' && mounted.length < claims.length;
}

/** Gives each staging path that nobody uses to a leak, and readies every leak's volumes for their plugin. */
export async function withVolumes(
  rulings: readonly Ruling[],
  stagings: readonly PodVolumePath[],
  findPlugin: FindPlugin,
): Promise<Judged[]> {
  const prepare = async (path: PodVolumePath): Promise<PodVolumePath> => {
    if (!path.mounted) return path;
    if (!path.volume) return withoutPlugin(path, 'VolumeUnknown', `${path.record ?? ''} cannot be read`);
    const socket = await findPlugin(path.volume.driver);
    return socket
      ? { ...path, call: { socket, volumeId: path.volume.handle, path: path.id } }
      : pluginDown(path, path.volume.driver);
  };

  // Safety rule 3. A publish path or a staging path that cannot be named may belong with any other.
  const inUse = (use: string | undefined): boolean =>
    rulings.some(
      ({ verdict, holding }) =>
        verdict.is !== 'unwanted' && holding.published.some(({ volume }) => !use || !volume || volume.use === use),
    );
  const released = stagings
    .filter(({ volume }) => !inUse(volume?.use))
    .map((staging) => {
      const use = staging.volume?.use ?? '';
      const heir = heirAmong(
        rulings,
        ({ holding }) => usesOf(holding).includes(use),
        ({ memo }) => memo?.volumes?.includes(use),
      );
      return { path: { ...staging, vetoedBy: [use, UNSEEN] }, heir };
    });

  const pods = rulings.map(async (ruling): Promise<Judged> => {
    const { holding, verdict, memo, owner, traits } = ruling;
    const inherited = released.filter(({ heir }) => heir === ruling).map(({ path }) => path);
    const paths = [...holding.published, ...inherited];
    // Safety rule 8: what may be a CSI plugin goes last.
    const others = holding.resources
      .filter(({ kind }) => kind !== 'csi-mount')
      .map((one): Resource =>
        one.live && holding.containers.some(({ mounter }) => mounter) ? { ...one, vetoedBy: [NEEDS_PLUGIN] } : one,
      );
    const volumes = [...new Set(paths.flatMap(({ volume }) => volume?.use ?? []))];
    return {
      owner,
      verdict,
      traits,
      occupants: holding.occupants,
      resources: [...others, ...(verdict.is === 'unwanted' ? await Promise.all(paths.map(prepare)) : paths)],
      memo: memo && { ...memo, volumes },
    };
  });
  const unused = released
    .filter(({ heir }) => !heir)
    .map(async ({ path }) =>
      judgeUnused(
        unusedHolding(KUBERNETES, `staging/${path.id.split('/').slice(-3, -1).join('/')}`, [await prepare(path)]),
      ),
    );
  return Promise.all([...pods, ...unused]);
}
