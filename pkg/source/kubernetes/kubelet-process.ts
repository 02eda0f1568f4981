// The processes of the kubelet and its runtime, and what they show of themselves.
import { readdirSync, statSync } from 'node:fs';
import { readSmallFile, readText, unlessAbsent } from '../../host/files.ts';
import { hostAt } from '../../host/host.ts';
import { descriptorsOf, programOf } from '../../host/processes.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';

const MAX_FILE_BYTES = 1024 * 1024;

/** A process's command line and files, as it sees them itself. */
export interface ProcessView {
  readonly program: string;
  readonly executable: string;
  /** With the program's name first. */
  readonly words: readonly string[];
  variable(name: string): string | undefined;
  /** Undefined for a file that does not exist. */
  read(path: string): string | undefined;
  /** The files at any depth below a directory, in the order in which the kubelet reads them. */
  filesIn(directory: string): string[];
  /** The paths of the Unix sockets that it has made, among those that match. */
  sockets(pattern: RegExp): string[];
}

export function viewOf(process: ProcessFacts): ProcessView {
  const { procDir } = process;
  const fields = (file: string): string[] => unlessAbsent(() => readText(`${procDir}/${file}`))?.split('\0') ?? [];
  const own = hostAt(`${procDir}/root`);
  const at = (path: string): string => (path.startsWith('/') ? own.at(own.resolve(path)) : `${procDir}/cwd/${path}`);
  const filesIn = (directory: string): string[] =>
    (unlessAbsent(() => readdirSync(at(directory), { withFileTypes: true })) ?? [])
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap((entry) => (entry.isDirectory() ? filesIn(`${directory}/${entry.name}`) : `${directory}/${entry.name}`));
  return {
    program: programOf(process),
    executable: process.executable,
    words: fields('cmdline'),
    variable: (name) =>
      fields('environ')
        .find((entry) => entry.startsWith(`${name}=`))
        ?.slice(name.length + 1),
    read: (path) => unlessAbsent(() => readSmallFile(at(path), MAX_FILE_BYTES)) ?? undefined,
    filesIn,
    sockets(pattern) {
      const table = unlessAbsent(() => readText(`${procDir}/net/unix`)) ?? '';
      const named = [...table.matchAll(/ (\d+) (\/.*)$/gm)].filter(([, , path = '']) => pattern.test(path));
      const open = new Set(named.length > 0 ? descriptorsOf(process) : []);
      return named.flatMap(([, inode = '', path = '']) => (open.has(`socket:[${inode}]`) ? path : []));
    },
  };
}

/** Every value of a flag, written as `--flag=value` or as `--flag value`. */
export const valuesOf = (words: readonly string[], flag: string): string[] =>
  words.flatMap((word, i) => {
    if (word === flag) return words[i + 1] ?? [];
    return word.startsWith(`${flag}=`) ? word.slice(flag.length + 1) : [];
  });

/** Anybody can give a program such a name, and a cluster in containers, such as kind's, has the same programs. */
export function hostsOwn(processes: readonly ProcessFacts[], name: RegExp): ProcessFacts[] {
  const init = processes.find(({ pid }) => pid === 1);
  return processes.filter(
    (one) =>
      name.test(programOf(one)) && one.netns === init?.netns && unlessAbsent(() => statSync(one.procDir).uid) === 0,
  );
}

/** The program k3s is also its own kubectl and containerd. */
export const kubeletIn = (processes: readonly ProcessFacts[]): ProcessFacts | undefined =>
  hostsOwn(processes, /^(kubelet|kubelite|k3s)$/).find(
    (one) => programOf(one) !== 'k3s' || /k3s[- ](server|agent)\b/.test(viewOf(one).words.join(' ')),
  );

/** Whether both paths lead to one file. */
export function isSameFile(path: string, other: string): boolean {
  const [a, b] = [path, other].map((one) => unlessAbsent(() => statSync(one, { bigint: true })));
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino;
}

/** A process in a container has another root. */
export const hasHostsRoot = ({ procDir }: ProcessFacts): boolean => isSameFile(`${procDir}/root`, '/proc/1/root');
