import { z } from 'zod';
import type { Tree } from '../../collector/csi/csi.ts';
import type { VolumePath } from '../../model/kinds/storage.ts';
import { type Use, volumeUse } from '../../model/use.ts';

const CSI = 'kubernetes.io~csi';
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
    const text = tree.read(`${directory}/${RECORD}`) ?? '';
    const { driverName: driver, volumeHandle: handle, volumeLifecycleMode: mode } = record.parse(JSON.parse(text));
    return { driver, handle, name: `${driver}/${handle}`, inline: mode === 'Ephemeral' };
  } catch {
    return undefined;
  }
}

function pathIn(tree: Tree, directory: string, floor: string, holder?: string): PodVolumePath | [] {
  const id = `${directory}/${holder ? 'mount' : 'globalmount'}`;
  const mounted = tree.hasMount(id);
  const inner = mounted ? undefined : tree.entries(id);
  const { folders, files } = tree.entries(directory);
  const beside = [...folders.slice(1), ...files.filter((name) => name !== RECORD)];
  if (inner && [...inner.folders, ...inner.files, ...beside].length > 0) {
    tree.note(`${directory} has an unexpected layout or contains files, so it is left alone`);
    return [];
  }
  const volume = readVolume(tree, directory);
  const named = `volume ${volume?.handle ?? 'unknown'} of plugin ${volume?.driver ?? 'unknown'}`;
  return {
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
  };
}

/** Staging is under `<driver>/<hash>` from Kubernetes 1.24, and under `pv/<name>` before. */
export function kubeletCsiLayout(root: string, tree: Tree): PodVolumePath[] {
  const below = (path: string): string[] =>
    tree.entries(path).folders.filter((name) => !tree.isMountPoint(`${path}/${name}`));
  const [pods, staging] = [`${root}/pods`, `${root}/plugins/kubernetes.io/csi`];
  const published = below(pods).flatMap((uid) => {
    const volumes = `${pods}/${uid}/volumes`;
    if (!below(`${pods}/${uid}`).includes('volumes') || !below(volumes).includes(CSI)) return [];
    return below(`${volumes}/${CSI}`).flatMap((name) => pathIn(tree, `${volumes}/${CSI}/${name}`, pods, uid));
  });
  const staged = below(staging)
    .filter((driver) => driver !== 'volumeDevices')
    .map((driver) => `${staging}/${driver}`)
    .flatMap((floor) => below(floor).flatMap((name) => pathIn(tree, `${floor}/${name}`, floor)));
  return [...published, ...staged];
}
