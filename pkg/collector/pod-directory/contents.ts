// Which files in a pod's directory are the kubelet's own. None of them is ever read.
import { type Dirent, lstatSync, opendirSync, readlinkSync } from 'node:fs';
import { posix } from 'node:path';
import { unlessAbsent } from '../../host/files.ts';

/** The walk ends early, because an emptyDir can have millions of files. */
const MOST = { entries: 10_000, others: 20 };

/** Volumes that the kubelet copies from the API server. A container cannot write to them. */
const COPY = String.raw`^volumes/kubernetes\.io~(?:configmap|secret|projected|downward-api)/[^/]+/`;
const REVISION = String.raw`\.\.\d{4}(?:_\d\d){5}\.\d+`;
const OWN_FILES = [
  /^etc-hosts$/,
  /^containers\/[^/]+\/[0-9a-f]{1,16}$/,
  /^plugins\/kubernetes\.io~[^/]+\/[^/]+\/ready$/,
  new RegExp(`${COPY}${REVISION}/`),
];
const COPY_LINK = { at: new RegExp(`${COPY}[^/]+$`), to: new RegExp(`^(?:\\.\\.data/[^/]+|${REVISION})$`) };
/** The kubelet makes an empty file to mount a single file on. */
const SUBPATH = /^volume-subpaths\/[^/]+\/[^/]+\/\d+$/;

/** Paths are those below the directory. */
export interface Contents {
  readonly own: readonly string[];
  /** Some of the other files. A folder that is too large to check counts as one. */
  readonly others: readonly string[];
  readonly hasMount: boolean;
}

function isOwn(entry: Dirent, below: string, path: string): boolean {
  if (entry.isSymbolicLink())
    return COPY_LINK.at.test(below) && COPY_LINK.to.test(unlessAbsent(() => readlinkSync(path)) ?? '');
  if (!entry.isFile()) return false;
  if (SUBPATH.test(below)) return unlessAbsent(() => lstatSync(path).size) === 0;
  return OWN_FILES.some((pattern) => pattern.test(below));
}

/** Safety rule 7: follows no link, and enters no mount. */
export function contentsOf(directory: string, isMountPoint: (below: string) => boolean): Contents {
  const [own, others, folders]: [string[], string[], string[]] = [[], [], ['']];
  let [entries, hasMount] = [0, isMountPoint('')];
  const read = (folder: string): void => {
    const listing = unlessAbsent(() => opendirSync(`${directory}/${folder}`));
    try {
      for (let entry; (entry = listing?.readSync());) {
        const below = posix.join(folder, entry.name);
        if (++entries > MOST.entries) others.push(folder);
        else if (isMountPoint(below)) hasMount = true;
        else if (entry.isDirectory()) folders.push(below);
        else (isOwn(entry, below, `${directory}/${below}`) ? own : others).push(below);
        if (isEnough()) return;
      }
    } finally {
      listing?.closeSync();
    }
  };
  const isEnough = (): boolean => entries > MOST.entries || others.length >= MOST.others;
  // An array's iteration reaches the items that are added during it.
  for (const folder of hasMount ? [] : folders) if (!isEnough()) read(folder);
  return { own, others, hasMount };
}
