import { readdirSync, readlinkSync } from 'node:fs';
import { posix } from 'node:path';
import type { ProcessFacts, ProcessIdentity } from '../model/kinds/runtime.ts';
import { Blind } from '../model/verdict.ts';
import { readText, unlessAbsent } from './files.ts';
import { parseMountTable } from './mountinfo.ts';

const KERNEL_THREAD = 0x00200000;
const DELETED = / \(deleted\)$/;

export const withoutDeleted = (path: string): string => path.replace(DELETED, '');
export const programOf = ({ executable }: ProcessIdentity): string => posix.basename(executable);

export const describeProcess = (one: ProcessIdentity): string => `process ${one.pid} (${programOf(one)})`;

/** The paths in a `cgroup` file, without those of the root. With cgroup v1, a dozen lines have the same one. */
function cgroupsIn(text: string): string[] {
  const paths: string[] = [];
  for (const line of text.split('\n')) {
    const path = line.slice(line.indexOf(':', line.indexOf(':') + 1) + 1);
    if (path.length > 1 && !paths.includes(path)) paths.push(path);
  }
  return paths;
}

/** Undefined for a kernel thread, and for a process that has ended. */
export function readProcess(pid: number): ProcessFacts | undefined {
  return unlessAbsent(() => {
    const stat = readText(`/proc/${pid}/stat`);
    // The name before this bracket is the workload's own text. Fields are counted from the one after it.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 20);
    if (Number(fields[6]) & KERNEL_THREAD) return undefined;
    // When only the main thread has exited, the process shows as a zombie and lives on.
    const thread = fields[0] === 'Z' ? readdirSync(`/proc/${pid}/task`).find((tid) => tid !== String(pid)) : null;
    if (thread === undefined) return undefined;
    const procDir = `/proc/${thread ?? pid}`;
    const cgroups = cgroupsIn(readText(`${procDir}/cgroup`));
    return {
      pid,
      started: Number(fields[19]),
      executable: withoutDeleted(readlinkSync(`${procDir}/exe`)),
      parent: Number(fields[1]),
      procDir,
      netns: readlinkSync(`${procDir}/ns/net`),
      container: /[/:-]([0-9a-f]{64})(?:\.scope)?(?:\/|$)/m.exec(cgroups.join('\n'))?.[1],
      cgroups,
      outputs: [1, 2]
        .map((fd) => unlessAbsent(() => readlinkSync(`${procDir}/fd/${fd}`)))
        .filter((to) => to !== undefined),
    };
  });
}

/** The one walk of /proc. It reads nothing that takes a process's memory lock, which a hung mount can hold. */
export function walkProcesses(): ProcessFacts[] {
  requireHostNamespaces();
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.map((pid) => readProcess(Number(pid))).filter((one) => one !== undefined);
}

export const outsideHost = (sign: string): Blind =>
  new Blind('OutsideHost', `${sign}. allocgc must run in the host's PID and network namespaces.`);

/** Whether this process is in PID 1's namespace of that sort. Undefined when it lacks the privilege to ask. */
export function sharesWithInit(namespace: 'mnt' | 'net'): boolean | undefined {
  try {
    return readlinkSync(`/proc/1/ns/${namespace}`) === readlinkSync(`/proc/self/ns/${namespace}`);
  } catch {
    return undefined;
  }
}

/** Safety rule 4. Readers that know of a process which should be visible check for more. */
function requireHostNamespaces(): void {
  const sharesNetwork = sharesWithInit('net');
  if (sharesNetwork === undefined) {
    throw new Blind('NotRoot', "cannot see the host's processes. Run allocgc as root, with all capabilities.");
  }
  if (process.pid === 1 || readlinkSync('/proc/self') !== String(process.pid)) {
    throw outsideHost('this process has its own PID namespace');
  }
  if (!sharesNetwork) throw outsideHost('this process is not in the network namespace of PID 1');
}

export const argumentsOf = ({ procDir }: ProcessFacts): string[] =>
  unlessAbsent(() => readText(`${procDir}/cmdline`).split('\0').slice(1, -1)) ?? [];

/** What its descriptors lead to. No file is touched. */
export const descriptorsOf = ({ procDir }: ProcessFacts): string[] =>
  (unlessAbsent(() => readdirSync(`${procDir}/fd`)) ?? []).flatMap(
    (fd) => unlessAbsent(() => readlinkSync(`${procDir}/fd/${fd}`)) ?? [],
  );

/** The directory that is its root, for a process with a mount namespace of its own. */
export const rootOf = ({ procDir }: ProcessFacts): string | undefined =>
  unlessAbsent(() => {
    if (readlinkSync(`${procDir}/ns/mnt`) === readlinkSync('/proc/1/ns/mnt')) return undefined;
    return parseMountTable(readText(`${procDir}/mountinfo`)).findLast(({ point }) => point === '/')?.root;
  });

/** The accepted ends of connections to named Unix sockets, as descriptors show them: `socket:[8311]`. */
export function acceptedUnixSockets(): Set<string> {
  const accepted = readText('/proc/self/net/unix').matchAll(/^\w+: \w+ \w+ \w+ 0001 03 +(\d+) \S/gm);
  return new Set([...accepted].map(([, inode]) => `socket:[${inode ?? ''}]`));
}

export function isSameProcess({ pid, started, executable }: ProcessIdentity): boolean {
  const now = readProcess(pid);
  return now?.started === started && now.executable === executable;
}

/** Safety rule 8: does nothing when the PID has passed to another process. */
export function signalProcess(identity: ProcessIdentity, name: string): void {
  if (isSameProcess(identity)) unlessAbsent(() => process.kill(identity.pid, name));
}
