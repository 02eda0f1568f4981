import { z } from 'zod';
import type { Tree } from '../../collector/csi/csi.ts';
import type { VolumePath } from '../../model/kinds/storage.ts';
import { type Use, volumeUse } from '../../model/use.ts';

const RECORD = 'vol_data.json';
const record = z.object({
  driverName: z.string().regex(/^[\w][\w.-]*$/),
  volumeHandle: z.string().min(1),
  volumeLifecycleMode: z.unknown().optional(),
});

/** Held by every mounted volume, and so a veto on whatever may be a CSI plugin. */
export const NEEDS_PLUGIN: Use = { is: 'plugin', source: 'kubernetes' };

export interface PodVolumePath extends VolumePath {
  /** The pod that it is published for. A staging path has none. */
  readonly holder?: string;
  /** From the kubelet's record beside it. Absent when that cannot be read. */
  readonly volume?: {
    readonly driver: string;
    readonly handle: string;
    /** As `driver/handle`. */
    readonly name: string;
    /** It is made for one pod, and its plugin deletes it when it is unpublished. */
    readonly inline?: boolean;
  };
  /** When the kubelet last wrote its record, or else made its directory. */
  readonly writtenAt?: number;
}

function readVolume(tree: Tree, directory: string): PodVolumePath['volume'] {
  try {
    const {
      driverName: driver,
      volumeHandle: handle,
      volumeLifecycleMode,
    } = record.parse(JSON.parse(tree.read(`${directory}/${RECORD}`) ?? ''));
    return { driver, handle, name: `${driver}/${handle}`, inline: volumeLifecycleMode === 'Ephemeral' };
  } catch {
    return undefined;
  }
}

function pathIn(tree: Tree, directory: string, floor: string, holder?: string): PodVolumePath[] {
  const id = `${directory}/${holder ? 'mount' : 'globalmount'}`;
  const mounted = tree.hasMount(id);
  const inner = mounted ? undefined : tree.entries(id);
  const { folders, files } = tree.entries(directory);
  if (
    inner &&
    [...inner.folders, ...inner.files, ...folders.slice(1), ...files.filter((name) => name !== RECORD)].length > 0
  ) {
    tree.note(`${directory} has an unexpected layout or contains files, so it is left alone`);
    return [];
  }
  const volume = readVolume(tree, directory);
  const named = `volume ${volume?.handle ?? 'unknown'} of plugin ${volume?.driver ?? 'unknown'}`;
  return [
    {
      kind: 'csi-mount',
      id,
      detail: mounted || volume ? `${named}${mounted ? '' : ', not mounted'}` : 'an empty directory',
      step: holder ? 'unpublish' : 'unstage',
      uses: [...(mounted ? [NEEDS_PLUGIN] : []), ...(holder && volume ? [volumeUse(volume.name)] : [])],
      mounted,
      floor,
      record: `${directory}/${RECORD}`,
      data: volume?.inline,
      holder,
      volume,
      writtenAt: tree.writtenAt(`${directory}/${RECORD}`) ?? tree.writtenAt(directory),
    },
  ];
}

/** Staging is under `<driver>/<hash>` from Kubernetes 1.24, and under `pv/<name>` before. */
export const kubeletCsiLayout =
  (root: string) =>
  (tree: Tree): PodVolumePath[] => {
    const below = (path: string): string[] =>
      tree.entries(path).folders.filter((name) => !tree.isMountPoint(`${path}/${name}`));
    const [pods, staging] = [`${root}/pods`, `${root}/plugins/kubernetes.io/csi`];
    const published = below(pods).flatMap((uid) => {
      const volumes = `${pods}/${uid}/volumes/kubernetes.io~csi`;
      const isThere =
        below(`${pods}/${uid}`).includes('volumes') && below(`${pods}/${uid}/volumes`).includes('kubernetes.io~csi');
      return isThere ? below(volumes).flatMap((name) => pathIn(tree, `${volumes}/${name}`, pods, uid)) : [];
    });
    const staged = below(staging)
      .filter((driver) => driver !== 'volumeDevices')
      .flatMap((driver) =>
        below(`${staging}/${driver}`).flatMap((name) =>
          pathIn(tree, `${staging}/${driver}/${name}`, `${staging}/${driver}`),
        ),
      );
    return [...published, ...staged];
  };
