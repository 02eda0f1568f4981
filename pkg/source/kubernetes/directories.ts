// What happens to the directory of a pod that is not wanted.
import { posix } from 'node:path';
import type { Contents } from '../../collector/pod-directory/contents.ts';
import type { ListedDirectory } from '../../collector/pod-directory/pod-directory.ts';
import type { PodDirectory } from '../../model/kinds/storage.ts';
import { isRunning } from '../../model/owner.ts';
import type { Resource } from '../../model/resource.ts';
import type { JudgedOwner } from '../../model/source.ts';
import { quoted } from '../../model/text.ts';
import type { Keep } from '../../model/verdict.ts';
import { keepWithFinding } from '../verdicts.ts';
import type { PodOnHost } from './attribute.ts';
import { RECORD } from './csi-layout.ts';
import type { Kubelet } from './kubelet.ts';

/** Safety rule 7. To another file system, `mv` would copy and then delete, also through a mount. This one only renames. */
export const moveAside = (path: string, { root }: Kubelet): string =>
  `\`mv -- ${quoted(path)} "$(mktemp -d -p ${quoted(root)})"\``;

/** Safety rule 7: a file that is not the kubelet's may be the only copy of somebody's data. */
export const notEmpty = (path: string, kubelet: Kubelet): Keep =>
  keepWithFinding(
    'DirectoryNotEmpty',
    `no pod uses this directory, but it stays, because ${path} may be a user's data; check it, then delete it or move it away with ${moveAside(path, kubelet)}`,
  );

/** Safety rule 12. A live kubelet removes the directory by itself, unless it finds a file below `volumes`. */
const isLeftToKubelet = ({ own }: Contents, kubelet: Kubelet): boolean =>
  kubelet.process !== undefined && !own.some((path) => path.startsWith('volumes/'));

/** The directory as a resource of the leak, once its volumes have gone and only the kubelet's own files are in it. */
export function removableDirectory({ directory, published }: PodOnHost, kubelet: Kubelet): PodDirectory[] {
  if (!directory || published.length > 0) return [];
  const contents = directory.contents();
  if (contents.hasMount || contents.others.length > 0 || isLeftToKubelet(contents, kubelet)) return [];
  return [{ ...directory, files: contents.own }];
}

/** The file, or the folder right below a volume, that an operator has to move. */
const topOf = (below: string): string =>
  below.startsWith('volumes/') ? below.split('/').slice(0, 4).join('/') : below;

function whyItStays(
  directory: ListedDirectory,
  { published }: PodOnHost,
  spare: readonly Resource[],
  kubelet: Kubelet,
): Keep | undefined {
  const ofVolumes = published.flatMap(({ record, map }) => [record, map?.link]);
  const other = directory.contents().others.find((below) => !ofVolumes.includes(`${directory.id}/${below}`));
  const stranger =
    published.find((path) => path.stranger)?.stranger ??
    (other === undefined ? undefined : `${directory.id}/${topOf(other)}`);
  if (stranger) return notEmpty(stranger, kubelet);
  const [waiting] = spare;
  if (!waiting || spare.length < published.length) return undefined;
  return keepWithFinding(
    'DirectoryNotEmpty',
    `the pod is deleted, but the kubelet may still need its ${RECORD} to finish ${posix.dirname(waiting.id)}; if this stays, read the kubelet's log, and restart the kubelet`,
  );
}

/** A directory that stays is an owner of its own, so that the rest of its pod can be collected. */
export function keptDirectory(onHost: PodOnHost | undefined, judged: JudgedOwner, kubelet: Kubelet): JudgedOwner[] {
  const { verdict, owner } = judged;
  if (!onHost?.directory || verdict.is !== 'unwanted') return [];
  // Until its containers have gone, the kubelet may be emptying its volumes.
  if (isRunning(judged) || onHost.containers.length > 0) return [];
  const finding = whyItStays(onHost.directory, onHost, verdict.spare, kubelet);
  if (!finding) return [];
  const resources = [{ ...onHost.directory, detail: 'not empty' }];
  return [{ owner: { ...owner, id: `${owner.id}/directory` }, resources, occupants: [], verdict: finding }];
}
