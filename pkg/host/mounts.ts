import { readFileSync } from 'node:fs';
import type { ReadContext } from '../model/collector.ts';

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
      return { id: Number(id), parent: Number(parent), device, root: unescape(root), point: unescape(point), type };
    });
}

export const readMountTable = (): MountEntry[] => parseMountTable(readFileSync('/proc/1/mountinfo', 'utf8'));

export const mountTable = (context: ReadContext): MountEntry[] => context.once(readMountTable);

export const isWithin = (path: string, tree: string): boolean => path === tree || path.startsWith(`${tree}/`);
