/** A mount namespace in which the kubelet or its runtime makes mounts, and which is not PID 1's. */
export interface PrivateNamespace {
  /** As `mnt:[4026532311]`. */
  readonly inode: string;
  /** The folder under /proc of a process in it. Without one, it is the namespace that kubens keeps. */
  readonly procDir?: string;
  /** Set for a container. It has a root of its own, so only its paths below this one are also the host's. */
  readonly below?: string;
}

export interface MountEntry {
  readonly id: number;
  /** The ID of the mount that it is mounted on. */
  readonly parent: number;
  /** Its file system, as `major:minor`. */
  readonly device: string;
  /** The part of its file system that it shows. */
  readonly root: string;
  readonly point: string;
  readonly type: string;
  /** Set when PID 1 does not have this mount. */
  readonly namespace?: PrivateNamespace;
}

const LINE = /^(\d+) (\d+) (\d+:\d+) ([^ ]+) ([^ ]+) [^ ]+(?: [^ ]+)*? - ([^ ]+) /;

const unescape = (field: string): string =>
  field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));

/** Throws on a line that it cannot read: a mount that is not seen could be crossed. */
export function parseMountTable(text: string): MountEntry[] {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => {
      const [, id, parent, device, root, point, type] = LINE.exec(line) ?? [];
      if (!device || !root || !point || !type)
        throw new Error(`the mount table has an unreadable line: ${line.slice(0, 200)}`);
      return {
        id: Number(id),
        parent: Number(parent),
        device,
        root: unescape(root),
        point: unescape(point),
        type: unescape(type),
      };
    });
}
