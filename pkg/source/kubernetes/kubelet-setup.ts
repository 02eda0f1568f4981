// Where the kubelet keeps its files, and which runtime it uses.
import { existsSync, statSync } from 'node:fs';
import { posix } from 'node:path';
import { subdirectories, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { programOf, walkProcesses } from '../../host/processes.ts';
import type { ReadContext } from '../../model/collector.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { CONTAINERD, type KubeletSettings, settingsOf, valuesOf, viewOf } from './kubelet-settings.ts';

const DEFAULT_ROOT = '/var/lib/kubelet';
const USUAL_ROOTS = [DEFAULT_ROOT, '/var/lib/k0s/kubelet', '/var/snap/microk8s/common/var/lib/kubelet'];
const USUAL_SOCKETS = [
  '/run/k3s/containerd/containerd.sock',
  '/run/k3s/cri-dockerd/cri-dockerd.sock',
  '/run/k0s/containerd.sock',
  '/var/snap/microk8s/common/run/containerd.sock',
  '/run/crio/crio.sock',
  '/run/cri-dockerd.sock',
];

export interface KubeletSetup {
  /** With no symlink in it, as the mount table has it. */
  readonly root: string;
  /** The root as the kubelet writes it, which is how a CSI plugin knows it. */
  readonly writtenRoot: string;
  readonly criEndpoint: string;
  readonly requestTimeoutMs?: number;
  /** Absent while it is not running. */
  readonly process?: ProcessFacts;
}

/** Anybody can give a program such a name, and a cluster in containers, such as kind's, has the same programs. */
function hostsOwn(processes: readonly ProcessFacts[], name: RegExp): ProcessFacts[] {
  const init = processes.find(({ pid }) => pid === 1);
  return processes.filter(
    (one) =>
      name.test(programOf(one)) && one.netns === init?.netns && unlessAbsent(() => statSync(one.procDir).uid) === 0,
  );
}

/** The program k3s is also its own kubectl and containerd. */
const kubeletIn = (processes: readonly ProcessFacts[]): ProcessFacts | undefined =>
  hostsOwn(processes, /^(kubelet|kubelite|k3s)$/).find(
    (one) => programOf(one) !== 'k3s' || /k3s[- ](server|agent)\b/.test(viewOf(one).words.join(' ')),
  );

/** The shim of each running pod names the containerd that started it, also when the kubelet is dead. */
function socketOfShims(processes: readonly ProcessFacts[]): string | undefined {
  for (const shim of hostsOwn(processes, /^containerd-shim/)) {
    const { words } = viewOf(shim);
    if (valuesOf(words, '-namespace').includes('k8s.io')) return valuesOf(words, '-address')[0];
  }
  return undefined;
}

export interface KubeletFinder {
  /** A kubelet runs here, or has left pods. */
  readonly present: boolean;
  readonly setupIn: (context: ReadContext) => KubeletSetup;
}

/**
 * What is not given comes from the running kubelet, or from the last one that was seen. Failing that, it comes from
 * what the pods show, or from the usual places. Each new kubelet's settings are read once.
 */
export function findKubelet(host: Host, given: { root?: string; criEndpoint?: string }): KubeletFinder {
  const hasPods = (root: string): boolean => subdirectories(host.at(host.resolve(`${root}/pods`))).length > 0;
  if (given.root && !existsSync(host.at(host.resolve(`${given.root}/pods`)))) {
    throw new Error(`--kubelet-root: ${host.resolve(given.root)} has no pods directory`);
  }
  let last: { process: ProcessFacts; settings: KubeletSettings } | undefined;
  let shown: string | undefined;

  const rootsOf = (settings?: KubeletSettings): Pick<KubeletSetup, 'root' | 'writtenRoot'> => {
    const own = settings && (settings.root ?? DEFAULT_ROOT);
    const root = host.resolve(given.root ?? own ?? USUAL_ROOTS.find(hasPods) ?? DEFAULT_ROOT);
    // MicroK8s links the default root to its own, and writes its own.
    const names = [own, given.root, ...USUAL_ROOTS.toReversed()];
    return { root, writtenRoot: posix.resolve('/', names.find((name) => name && host.resolve(name) === root) ?? root) };
  };

  const find = (context: ReadContext): KubeletSetup => {
    const processes = context.once(walkProcesses);
    const process = kubeletIn(processes);
    if (process && (process.pid !== last?.process.pid || process.started !== last.process.started)) {
      const view = viewOf(process);
      // One that has just ended has no command line, and must not be taken for one without flags.
      if (view.words.length > 1) last = { process, settings: settingsOf(view) };
    }
    const endpoint =
      given.criEndpoint ??
      last?.settings.criEndpoint ??
      (shown = socketOfShims(processes) ?? shown) ??
      USUAL_SOCKETS.find((socket) => existsSync(host.at(socket))) ??
      CONTAINERD;
    return {
      ...rootsOf(last?.settings),
      criEndpoint: endpoint.replace(/^unix:\/\//, ''),
      requestTimeoutMs: last?.settings.requestTimeoutMs,
      process,
    };
  };

  return {
    present: kubeletIn(walkProcesses()) !== undefined || (given.root ? [given.root] : USUAL_ROOTS).some(hasPods),
    setupIn: (context) => context.once(find),
  };
}
