// No scheduler offers a lock against staging. A volume that is unstaged just after a new workload has staged it is
// published as an empty directory, so that workload would write its data to the node's own disk.
import { lstatSync } from 'node:fs';
import { subdirectories, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import type { VolumePath } from '../../model/kinds/storage.ts';

/**
 * Safety rule 3. A scheduler makes a workload's directory well before it stages a volume for it, and the kubelet then
 * writes the volume's record again. The server's answer covers the workloads that already have a directory now.
 * @param homes the directories that hold those of workloads
 */
export function watchForNewcomers<P extends VolumePath>(host: Host, homes: readonly string[], paths: P[]): P[] {
  if (!paths.some(({ step }) => step === 'unstage')) return paths;
  const workloads = (): string[] => homes.flatMap((home) => subdirectories(host.at(home)));
  const writtenAt = (record?: string): number | undefined =>
    record === undefined ? undefined : unlessAbsent(() => lstatSync(host.at(record)).mtimeMs);
  const known = new Set(workloads());
  return paths.map((path) => {
    if (path.step !== 'unstage') return path;
    const before = writtenAt(path.record);
    const hasNewcomer = (): boolean =>
      writtenAt(path.record) !== before || workloads().some((name) => !known.has(name));
    return { ...path, hasNewcomer };
  });
}
