// Where the kubelet keeps its files, and which runtime it uses.
import { existsSync } from 'node:fs';
import { posix } from 'node:path';
import { subdirectories } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import type { PrivateNamespace } from '../../host/mountinfo.ts';
import { readHostsMounts } from '../../host/mounts.ts';
import { walkProcesses } from '../../host/processes.ts';
import type { ReadContext } from '../../model/collector.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { type Bundle, runningBundle, withBundledTools } from './bundled-tools.ts';
import { privateNamespaces, requireSharedRoot } from './kubelet-namespaces.ts';
import { hostsOwn, kubeletIn, valuesOf, viewOf } from './kubelet-process.ts';
import { CONTAINERD, type KubeletSettings, settingsOf } from './kubelet-settings.ts';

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

/** The shim of each running pod names the containerd that started it, also when the kubelet is dead. */
function socketOfShims(processes: readonly ProcessFacts[]): string | undefined {
  for (const shim of hostsOwn(processes, /^containerd-shim/)) {
    const { words } = viewOf(shim);
    if (valuesOf(words, '-namespace').includes('k8s.io')) return valuesOf(words, '-address')[0];
  }
  return undefined;
}

/** The root that the pods' mounts lie under. The shortest is taken, since a mirror has it below another directory. */
const rootOfMounts = (): string | undefined =>
  readHostsMounts()
    .flatMap(({ point }) => /^(.+?)\/pods\/[0-9a-f-]{32,36}\/volumes\/kubernetes\.io~/.exec(point)?.[1] ?? [])
    .sort((a, b) => a.length - b.length)[0];

export interface KubeletFinder {
  /** A kubelet runs here, or has left pods. */
  readonly present: boolean;
  readonly setupIn: (context: ReadContext) => KubeletSetup;
  readonly namespacesIn: (context: ReadContext) => PrivateNamespace[];
  /** Those of the last kubelet that an observation has seen. */
  readonly settings: () => KubeletSettings | undefined;
  /** The host, with the firewall tools that the distribution brings. */
  readonly tools: Host;
}

/**
 * What is not given comes from the running kubelet, or from the last one that was seen. Failing that, it comes from
 * what the pods show, or from the usual places. Each new kubelet's settings are read once.
 */
export function findKubelet(
  host: Host,
  given: { root?: string; criEndpoint?: string },
  list = walkProcesses,
): KubeletFinder {
  const hasPods = (root: string): boolean => subdirectories(host.at(host.resolve(`${root}/pods`))).length > 0;
  if (given.root && !existsSync(host.at(host.resolve(`${given.root}/pods`)))) {
    throw new Error(`--kubelet-root: ${host.resolve(given.root)} has no pods directory`);
  }
  let last: { process: ProcessFacts; settings: KubeletSettings } | undefined;
  let shown: string | undefined;
  const atStart = list();
  let bundle: Bundle | undefined = runningBundle(host, atStart);

  const rootsOf = (settings?: KubeletSettings): Pick<KubeletSetup, 'root' | 'writtenRoot'> => {
    const own = settings && (settings.root ?? DEFAULT_ROOT);
    const root = host.resolve(given.root ?? own ?? USUAL_ROOTS.find(hasPods) ?? rootOfMounts() ?? DEFAULT_ROOT);
    // MicroK8s links the default root to its own, and writes its own.
    const names = [own, given.root, ...USUAL_ROOTS.toReversed()];
    return { root, writtenRoot: posix.resolve('/', names.find((name) => name && host.resolve(name) === root) ?? root) };
  };

  const learnFrom = (processes: readonly ProcessFacts[], process: ProcessFacts | undefined): void => {
    const isNew = process && (process.pid !== last?.process.pid || process.started !== last.process.started);
    if (isNew || bundle?.isPreferred === undefined) bundle = runningBundle(host, processes) ?? bundle;
    if (process && (isNew || last?.settings.isEarly)) {
      const view = viewOf(process);
      // One that has just ended has no command line, and must not be taken for one without flags.
      if (view.words.length > 1) last = { process, settings: settingsOf(view) };
    }
  };

  const find = (context: ReadContext): KubeletSetup => {
    const processes = context.once(walkProcesses);
    const process = kubeletIn(processes);
    learnFrom(processes, process);
    const endpoint =
      given.criEndpoint ??
      last?.settings.criEndpoint ??
      (shown = socketOfShims(processes) ?? shown) ??
      USUAL_SOCKETS.find((socket) => existsSync(host.at(socket))) ??
      CONTAINERD;
    const roots = rootsOf(last?.settings);
    if (process && !given.root) requireSharedRoot(host, process, roots.writtenRoot);
    return {
      ...roots,
      criEndpoint: endpoint.replace(/^unix:\/\//, ''),
      requestTimeoutMs: last?.settings.requestTimeoutMs,
      process,
    };
  };

  /** Other sources read the mounts too, so a kubelet's config that cannot be read must blind only Kubernetes. */
  const rootIn = (context: ReadContext): string => {
    try {
      return context.once(find).root;
    } catch {
      return rootsOf(last?.settings).root;
    }
  };

  return {
    present:
      kubeletIn(atStart) !== undefined ||
      (given.root ? [given.root] : [...USUAL_ROOTS, rootOfMounts() ?? DEFAULT_ROOT]).some(hasPods),
    setupIn: (context) => context.once(find),
    namespacesIn(context) {
      const processes = context.once(walkProcesses);
      return privateNamespaces(processes, kubeletIn(processes), rootIn(context));
    },
    settings: () => last?.settings,
    tools: withBundledTools(host, () => bundle),
  };
}
