import { readText, unlessAbsent } from '../../host/files.ts';
import { argumentsOf, programOf } from '../../host/processes.ts';
import { groupBy } from '../../model/group.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';

/** Podman has no daemon. One conmon is the parent of each running container, and of each `exec` session in it. */
export interface Conmon {
  readonly uid: number;
  readonly container: string;
  /** The container's name. */
  readonly name: string;
  /** Its descendants, which are the container's processes. */
  readonly processes: readonly ProcessFacts[];
}

export function conmonsAmong(all: readonly ProcessFacts[]): Conmon[] {
  const conmons = all.filter((one) => programOf(one) === 'conmon');
  const children = groupBy(conmons.length > 0 ? all : [], ({ parent }) => [parent]);
  return conmons.flatMap((conmon) => {
    const args = argumentsOf(conmon);
    const [container, name] = ['-c', '-n'].map((flag) => args.find((_, i) => args[i - 1] === flag));
    const uid = /^Uid:\s+(\d+)/m.exec(unlessAbsent(() => readText(`${conmon.procDir}/status`)) ?? '')?.[1];
    if (!container || !uid) return [];
    const processes = new Set(children.get(conmon.pid));
    // A Set's iteration reaches the members that are added during it.
    for (const { pid } of processes) for (const child of children.get(pid) ?? []) processes.add(child);
    return [{ uid: Number(uid), container, name: name ?? '', processes: [...processes] }];
  });
}
