// Where the kubelet keeps raw block volumes. All pods of one volume share its record.
import type { Tree } from '../../collector/csi/csi.ts';
import { groupBy } from '../../model/group.ts';
import {
  CSI,
  describeVolume,
  foldersIn,
  hasFolder,
  pathsIn,
  type PodVolumePath,
  readVolume,
  RECORD,
  usesOfPath,
} from './csi-layout.ts';

const AREAS = ['staging', 'publish'];
const POD_UID = /^[0-9a-f-]{32,36}$/;

export function kubeletBlockLayout(root: string, tree: Tree): PodVolumePath[] {
  const base = `${root}/plugins/kubernetes.io/csi/volumeDevices`;
  const top = foldersIn(tree, base);
  const publishedNames = top.includes('publish') ? foldersIn(tree, `${base}/publish`) : [];
  const staged = top.includes('staging') ? tree.entries(`${base}/staging`).folders : [];
  const linksOf = (uid: string): string => `${root}/pods/${uid}/volumeDevices/${CSI}`;
  const namesIn = (path: string): string[] => Object.values(tree.entries(path)).flat();
  const linked = groupBy(top.length > 0 ? foldersIn(tree, `${root}/pods`) : [], (uid) =>
    hasFolder(tree, `${root}/pods/${uid}`, 'volumeDevices') ? tree.entries(linksOf(uid)).files : [],
  );

  const pathsOf = (name: string): PodVolumePath[] => {
    const [own, published, staging] = [`${base}/${name}`, `${base}/publish/${name}`, `${base}/staging/${name}`];
    const parts = top.includes(name) ? foldersIn(tree, own) : [];
    const volume = parts.includes('data') ? readVolume(tree, `${own}/data`) : undefined;
    const record = `${own}/data/${RECORD}`;
    const holders = [
      ...(linked.get(name) ?? []),
      ...(parts.includes('dev') ? namesIn(`${own}/dev`) : []),
      ...(publishedNames.includes(name) ? namesIn(published) : []),
    ];
    const common = (
      mounted: boolean,
      holder?: string,
    ): Pick<PodVolumePath, 'kind' | 'detail' | 'uses' | 'mounted' | 'volume'> => ({
      kind: 'csi-mount',
      detail: `block ${describeVolume(volume, mounted)}`,
      uses: usesOfPath(volume, mounted, holder),
      mounted,
      volume,
    });
    const forPod = (holder: string): PodVolumePath => {
      const [id, point, link] = [`${published}/${holder}`, `${own}/dev/${holder}`, `${linksOf(holder)}/${name}`];
      const mounted = tree.hasMount(id) || tree.hasMount(point);
      // Each pod that starts writes the shared record again, so this pod's own files show its age.
      const dated = mounted ? [link] : [link, point, id];
      const writtenAt = dated.map((path) => tree.writtenAt(path)).find(Boolean);
      const map = { point, link };
      return {
        ...common(mounted, holder),
        id,
        step: 'unpublish',
        floor: published,
        holder,
        map,
        writtenAt,
        sharedRecord: record,
      };
    };
    const mounted = tree.hasMount(staging);
    const forAll: PodVolumePath = {
      ...common(mounted),
      id: staging,
      step: 'unstage',
      floor: `${base}/staging`,
      record: parts.includes('data') ? record : undefined,
      folders: [
        ...(publishedNames.includes(name) ? [published] : []),
        ...['dev', 'data'].filter((part) => parts.includes(part)).map((part) => `${own}/${part}`),
        ...(top.includes(name) ? [own] : []),
      ],
      // The kubelet makes this directory only for a plugin that stages volumes.
      isUnstaged: !staged.includes(name),
      writtenAt: [record, own, published, ...(mounted ? [] : [staging])]
        .map((path) => tree.writtenAt(path))
        .find(Boolean),
      // While the record is there, files in the staging directory may be the plugin's, which it removes itself.
      stranger: mounted || volume || !staged.includes(name) ? undefined : pathsIn(tree, staging)[0],
    };
    const perPod = [...new Set(holders)].filter((uid) => POD_UID.test(uid)).map(forPod);
    return top.includes(name) || staged.includes(name) || publishedNames.includes(name) ? [...perPod, forAll] : perPod;
  };
  const names = new Set([...top, ...staged, ...publishedNames, ...linked.keys()]);
  return [...names].filter((name) => !AREAS.includes(name)).flatMap(pathsOf);
}
