import { posix } from 'node:path';
import { z } from 'zod';
import type { Tree } from '../../collector/csi/csi.ts';
import type { VolumePath } from '../../model/kinds/storage.ts';
import { type Use, volumeUse } from '../../model/use.ts';

export const CSI = 'kubernetes.io~csi';
export const RECORD = 'vol_data.json';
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
  /** Where the kubelet's record is, for a path that shares it with others. */
  readonly sharedRecord?: string;
  /** Its plugin has no staging step, so only the kubelet's record and directories are left. */
  readonly isUnstaged?: boolean;
  /** Nothing is mounted, and this file or folder is not the kubelet's. The path is then only reported. */
  readonly stranger?: string;
}

export const describeVolume = (volume: PodVolumePath['volume'], mounted: boolean): string =>
  `volume ${volume?.handle ?? 'unknown'} of plugin ${volume?.driver ?? 'unknown'}${mounted ? '' : ', not mounted'}`;

export const usesOfPath = (volume: PodVolumePath['volume'], mounted: boolean, holder?: string): Use[] => [
  ...(mounted ? [NEEDS_PLUGIN] : []),
  ...(holder && volume ? [volumeUse(volume.name)] : []),
];

/** The real directories in a directory. */
export const foldersIn = (tree: Tree, path: string): string[] =>
  tree.entries(path).folders.filter((name) => !tree.isMountPoint(`${path}/${name}`));

/** Whether a path below a pod's directory is a real directory, reached by no link and through no mount. */
export const hasFolder = (tree: Tree, pod: string, area: string): boolean =>
  foldersIn(tree, pod).includes(area) && foldersIn(tree, `${pod}/${area}`).includes(CSI);

export function pathsIn(tree: Tree, directory: string): string[] {
  const { folders, files } = tree.entries(directory);
  return [...folders, ...files].map((name) => `${directory}/${name}`);
}

export function readVolume(tree: Tree, directory: string): PodVolumePath['volume'] {
  try {
    const text = tree.read(`${directory}/${RECORD}`) ?? '';
    const { driverName: driver, volumeHandle: handle, volumeLifecycleMode: mode } = record.parse(JSON.parse(text));
    return { driver, handle, name: `${driver}/${handle}`, inline: mode === 'Ephemeral' };
  } catch {
    return undefined;
  }
}

function pathIn(tree: Tree, directory: string, floor: string, holder?: string): PodVolumePath {
  const id = `${directory}/${holder ? 'mount' : 'globalmount'}`;
  const mounted = tree.hasMount(id);
  const isUsual = (path: string): boolean =>
    path === `${directory}/${RECORD}` || (path === id && foldersIn(tree, directory).includes(posix.basename(id)));
  const stranger = mounted
    ? undefined
    : (pathsIn(tree, directory).find((path) => !isUsual(path)) ?? pathsIn(tree, id)[0]);
  const volume = readVolume(tree, directory);
  return {
    kind: 'csi-mount',
    id,
    detail: mounted || volume ? describeVolume(volume, mounted) : 'a directory with no readable record',
    step: holder ? 'unpublish' : 'unstage',
    uses: stranger ? [] : usesOfPath(volume, mounted, holder),
    stranger,
    mounted,
    floor,
    record: `${directory}/${RECORD}`,
    data: volume?.inline,
    holder,
    volume,
    writtenAt: tree.writtenAt(`${directory}/${RECORD}`) ?? tree.writtenAt(directory),
  };
}

/** Staging is under `<driver>/<hash>` from Kubernetes 1.24, and under `pv/<name>` before. */
export function kubeletCsiLayout(root: string, tree: Tree): PodVolumePath[] {
  const below = (path: string): string[] => foldersIn(tree, path);
  const [pods, staging] = [`${root}/pods`, `${root}/plugins/kubernetes.io/csi`];
  const published = below(pods).flatMap((uid) => {
    const volumes = `${pods}/${uid}/volumes`;
    if (!hasFolder(tree, `${pods}/${uid}`, 'volumes')) return [];
    return below(`${volumes}/${CSI}`).map((name) => pathIn(tree, `${volumes}/${CSI}/${name}`, pods, uid));
  });
  const staged = below(staging)
    .filter((driver) => driver !== 'volumeDevices')
    .map((driver) => `${staging}/${driver}`)
    .flatMap((floor) => below(floor).map((name) => pathIn(tree, `${floor}/${name}`, floor)));
  return [...published, ...staged];
}
