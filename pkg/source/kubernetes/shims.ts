// containerd runs one shim for each sandbox. A shim can outlive its sandbox, and then only costs memory.
import { readSmallFile, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { argumentsOf, describeProcess, walkProcesses } from '../../host/processes.ts';
import type { Reader } from '../../model/collector.ts';
import { memoize } from '../../model/group.ts';
import { type PodContainer, type Process, type ProcessFacts, SANDBOX_ID } from '../../model/kinds/runtime.ts';
import type { OwnerOnHost } from '../../model/owner.ts';
import type { JudgedOwner } from '../../model/source.ts';
import { judgeUnused, keep, keepWithFinding, unusedResources } from '../verdicts.ts';
import { podOfCgroup } from './cgroups.ts';
import { hostsOwn, valuesOf } from './kubelet-process.ts';
import type { KubeletFinder } from './kubelet-setup.ts';
import { ageOf, type Kubelet, startDeadlineMs } from './kubelet.ts';
import { KUBERNETES } from './record.ts';

/** The shim of another runtime, such as Kata's, can run a workload with no child process. */
const RUNC_SHIM = /^containerd-shim-runc-v2$/;
const MAX_SPEC_BYTES = 4 * 1024 * 1024;

/** A shim of the kubelet's runtime. */
export interface Shim {
  readonly pid: number;
  readonly sandbox: string;
  /** Its bundle describes a container that was not made through CRI, as one of nerdctl's. It is read only when asked. */
  readonly isForeign: () => boolean;
}

/** A shim works in its bundle. Once containerd has deleted that, nobody can have a task in it. */
function isForeign({ procDir }: ProcessFacts): boolean {
  const spec = unlessAbsent(() => readSmallFile(`${procDir}/cwd/config.json`, MAX_SPEC_BYTES));
  return spec !== undefined && !spec?.includes('"io.kubernetes.cri.container-type"');
}

export function shimReader(host: Host, finder: KubeletFinder): Reader<Shim> {
  /** A command line never changes, so each is read once. */
  let known = new Map<string, readonly string[]>();
  return {
    name: "containerd's shims",
    list(context) {
      const before = known;
      const isKubelets = memoize(
        (socket: string) => host.resolve(socket) === host.resolve(finder.setupIn(context).criEndpoint),
      );
      known = new Map();
      return hostsOwn(context.once(walkProcesses), RUNC_SHIM).flatMap((one) => {
        if (podOfCgroup(one)) return [];
        const id = `${one.pid}@${one.started}`;
        const words = before.get(id) ?? argumentsOf(one);
        known.set(id, words);
        const [namespace, sandbox = '', socket = ''] = ['-namespace', '-id', '-address'].map(
          (flag) => valuesOf(words, flag)[0],
        );
        if (namespace !== 'k8s.io' || !SANDBOX_ID.test(sandbox) || !isKubelets(socket)) return [];
        return [{ pid: one.pid, sandbox, isForeign: () => isForeign(one) }];
      });
    },
  };
}

/** A shim whose sandbox the runtime does not list. */
export interface UnlistedShim extends OwnerOnHost {
  readonly is: 'shim';
  readonly shim: Shim;
  readonly process: Process;
  /** Its children, and what runs in its sandbox's cgroup. */
  readonly running: readonly Process[];
}

export function unlistedShims(
  shims: readonly Shim[],
  containers: readonly PodContainer[],
  processes: readonly Process[],
): UnlistedShim[] {
  const listed = new Set(containers.map(({ id }) => id));
  return shims.flatMap((shim) => {
    const process = listed.has(shim.sandbox) ? undefined : processes.find(({ pid }) => pid === shim.pid);
    if (!process) return [];
    const running = processes.filter((one) => one.parent === shim.pid || one.container === shim.sandbox);
    return [{ ...unusedResources(KUBERNETES, `shim-${shim.sandbox}`, [process]), is: 'shim', shim, process, running }];
  });
}

export function judgeShim(onHost: UnlistedShim, kubelet: Kubelet): JudgedOwner {
  const { shim, process, running } = onHost;
  const left = (message: string): JudgedOwner => ({ ...onHost, verdict: keep({ reason: 'Wanted', message }) });
  // Safety rule 12: containerd starts the shim before it lists the sandbox.
  if (ageOf(process, kubelet) <= startDeadlineMs(kubelet)) return left('the runtime may still be creating its sandbox');
  if (shim.isForeign()) return left('its container was not made for a pod');
  if (running.length === 0) return judgeUnused({ ...onHost, is: 'unused' });
  const named = running.slice(0, 3).map(describeProcess).join(', ');
  const pids = running.map(({ pid }) => pid).join(' ');
  const message = `the runtime has forgotten this shim's sandbox, but it still has ${named}; if that is not needed, run \`kill -9 ${pids}\``;
  return { ...onHost, verdict: keepWithFinding('StrayProcess', message) };
}
