import type { Tree } from '../../collector/csi/csi.ts';
import type { VolumePath } from '../../model/kinds/storage.ts';
import { isUuid } from '../../model/owner.ts';
import { type Use, volumeUse } from '../../model/use.ts';

const USAGE = /^r[ow]-(file-system|block-device)-[a-z-]+$/;
/** `<allocation>/<volume>/<usage>`, or `[<namespace>/]<volume>/<usage>`: the namespace came with Nomad 1.8. */
const DEPTH = 3;

/** With no ID: any plugin. */
export const pluginUse = (plugin?: string): Use => ({ is: 'plugin', source: 'nomad', plugin });

export interface NomadVolumePath extends VolumePath {
  readonly plugin: string;
  /** Below the plugin's root, which the plugin sees elsewhere. */
  readonly relative: string;
  /** The allocation that it is published for. A staging path has none. */
  readonly holder?: string;
  readonly namespace?: string;
  /** Nomad's ID. Absent for the empty directory of an allocation. */
  readonly volume?: string;
}

/** The ends of the tree: usage directories, and directories with nothing in them. */
function leaves(tree: Tree, floor: string, names: readonly string[]): (readonly string[])[] {
  const path = [floor, ...names].join('/');
  const isUsage = names.length > 1 && USAGE.test(names.at(-1) ?? '');
  if (isUsage && tree.hasMount(path)) return [names];
  // A volume may be mounted here, so it is never listed.
  const entries = names.length > 0 && tree.isMountPoint(path) ? undefined : tree.entries(path);
  const folders = entries?.folders ?? [];
  if (names.length > 0 && entries?.files.length === 0 && folders.length === 0) return [names];
  if (!isUsage && names.length < DEPTH && folders.length > 0) {
    return folders.flatMap((name) => leaves(tree, floor, [...names, name]));
  }
  if (names.length > 0) tree.note(`${path} is not as Nomad leaves it, or holds files, and is left alone`);
  return [];
}

function pathsOf(tree: Tree, plugin: string, root: string, area: 'per-alloc' | 'staging'): NomadVolumePath[] {
  const floor = `${root}/${area}`;
  return leaves(tree, floor, []).flatMap((names): NomadVolumePath[] => {
    const id = [floor, ...names].join('/');
    const mounted = tree.hasMount(id);
    const [first, second] = USAGE.test(names.at(-1) ?? '') ? names.slice(0, -1) : names;
    const volume = area === 'per-alloc' ? second : (second ?? first);
    const common = {
      kind: 'csi-mount' as const,
      id,
      detail: mounted ? `volume ${volume ?? ''} of plugin ${plugin}` : 'an empty directory',
      mounted,
      harmless: !mounted,
      floor,
      plugin,
      volume,
      relative: [area, ...names].join('/'),
    };
    const uses = mounted ? [pluginUse(plugin), pluginUse()] : [];
    if (area === 'staging') return [{ ...common, step: 'unstage', uses, namespace: second && first }];
    if (!isUuid(first)) return [];
    return [{ ...common, step: 'unpublish', uses: volume ? [...uses, volumeUse(volume)] : uses, holder: first }];
  });
}

export const csiLayout = (stateDir: string | undefined, tree: Tree): NomadVolumePath[] =>
  (stateDir ? [`${stateDir}/csi/node`, `${stateDir}/csi/monolith`] : []).flatMap((plugins) =>
    tree
      .entries(plugins)
      .folders.flatMap((plugin) =>
        (['per-alloc', 'staging'] as const)
          .filter((area) => tree.entries(`${plugins}/${plugin}`).folders.includes(area))
          .flatMap((area) => pathsOf(tree, plugin, `${plugins}/${plugin}`, area)),
      ),
  );

export const pluginSocket = (stateDir: string, allocation: string): string =>
  `${stateDir}/csi/plugins/${allocation}/csi.sock`;
