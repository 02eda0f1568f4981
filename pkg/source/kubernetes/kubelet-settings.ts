// The settings of a running kubelet, from its flags and its config files.
import { X509Certificate } from 'node:crypto';
import { posix } from 'node:path';
import parseDuration from 'parse-duration';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { conform } from '../../collector/shape.ts';
import { messageOf } from '../../model/verdict.ts';
import { type ProcessView, valuesOf } from './kubelet-process.ts';

const K3S = { config: '/etc/rancher/k3s/config.yaml', data: '/var/lib/rancher/k3s' };
/** The kubelet listens on a socket in this folder of its root. */
const POD_RESOURCES = /\/pod-resources\/[^/]+$/;

export const CONTAINERD = '/run/containerd/containerd.sock';

export interface KubeletSettings {
  readonly root?: string;
  readonly criEndpoint?: string;
  readonly requestTimeoutMs?: number;
  /** Absent when it is the host name. */
  readonly nodeName?: string;
  /** k3s has yet to start its kubelet, and to write the files that show these settings. */
  readonly isEarly?: boolean;
}

const flagOf = (words: readonly string[], flag: string): string | undefined => valuesOf(words, flag).at(-1);

/** The kubelet and k3s read only the first document of a file. */
function readYaml<T>(view: ProcessView, path: string, shape: z.ZodType<T>): T | undefined {
  try {
    const text = view.read(path);
    if (text === undefined) return undefined;
    if (text.includes('\0')) throw new Error('it is not UTF-8 text');
    const [first] = parseAllDocuments(text, { uniqueKeys: false, merge: true, logLevel: 'error' });
    if (first?.errors[0]) throw first.errors[0];
    const settings: unknown = first?.toJS() ?? {};
    if (!(settings instanceof Object) || Array.isArray(settings)) throw new Error('it is not a map of settings');
    return conform(shape, settings);
  } catch (error) {
    const [why] = messageOf(error).split('\n');
    throw new Error(`cannot understand the kubelet's config file ${path}: ${why ?? ''}`, { cause: error });
  }
}

/** MicroK8s keeps one flag on each line of a file, with variables in it. */
function kubeliteFlags(view: ProcessView): string[] {
  const file = flagOf(view.words, '--kubelet-args-file');
  return (file === undefined ? [] : (view.read(file) ?? '').split('\n'))
    .filter((line) => line.trim().startsWith('-'))
    .flatMap((line) => line.trim().split(/\s+/))
    .map((word) => word.replace(/["']/g, '').replace(/\$\{?(\w+)\}?/g, (_, name: string) => view.variable(name) ?? ''));
}

const words = z.union([z.string(), z.array(z.string())]).nullish();
const k3sConfig = z.object({
  'container-runtime-endpoint': z.string().nullish(),
  'data-dir': z.string().nullish(),
  'node-name': z.union([z.string(), z.number()]).nullish(),
  docker: z.unknown().optional(),
  'kubelet-arg': words,
  'kubelet-arg+': words,
});

/** A later file replaces a setting, or adds to it when its key ends in a plus. */
function readK3sConfig(view: ProcessView): z.infer<typeof k3sConfig> {
  const path = flagOf(view.words, '--config') ?? K3S.config;
  const dropIns = view
    .filesIn(`${path}.d`)
    .filter((file) => posix.dirname(file) === `${path}.d` && /\.ya?ml$/i.test(file));
  return [path, ...dropIns]
    .map((file) => readYaml(view, file, k3sConfig) ?? {})
    .reduce<z.infer<typeof k3sConfig>>((before, next) => {
      const passed = [next['kubelet-arg'] ?? before['kubelet-arg'] ?? [], next['kubelet-arg+'] ?? []].flat();
      return { ...before, ...next, 'kubelet-arg': passed };
    }, {});
}

/** The certificate is public. Its key is in another file. */
function nameInCertificate(text: string | undefined): string | undefined {
  try {
    return /^CN=system:node:(.+)$/m.exec(new X509Certificate(text ?? '').subject)?.[1];
  } catch {
    return undefined;
  }
}

/**
 * k3s runs the kubelet inside itself, and passes flags on to it. It erases its own command line as it starts, so what
 * its program, its files and its sockets show counts for more than its config.
 */
function k3sFlags(view: ProcessView, listensIn: string | undefined): string[] {
  const config = readK3sConfig(view);
  const unpacked = /^(.+)\/data\/[^/]+\/bin\/k3s$/.exec(view.executable)?.[1];
  // k3s takes its programs from the default directory when they are there, whatever its data directory is.
  const data =
    flagOf(view.words, '--data-dir') ??
    (unpacked === K3S.data ? undefined : unpacked) ??
    config['data-dir'] ??
    K3S.data;
  const docker = String(config.docker) === 'true' ? '/run/k3s/cri-dockerd/cri-dockerd.sock' : undefined;
  const endpoint = flagOf(view.words, '--container-runtime-endpoint') ?? config['container-runtime-endpoint'] ?? docker;
  const name =
    nameInCertificate(view.read(`${data}/agent/client-kubelet.crt`)) ??
    flagOf(view.words, '--node-name') ??
    config['node-name'];
  const passed = [config['kubelet-arg'] ?? [], valuesOf(view.words, '--kubelet-arg')].flat();
  return [
    `--config-dir=${data}/agent/etc/kubelet.conf.d`,
    ...(endpoint ? [`--container-runtime-endpoint=${endpoint}`] : []),
    ...(name ? [`--hostname-override=${name}`] : []),
    ...passed.map((flag) => flag.replace(/^-*/, '--')),
    ...(listensIn ? [`--root-dir=${listensIn}`] : []),
  ];
}

const kubeletConfig = z.object({
  containerRuntimeEndpoint: z.string().nullish(),
  runtimeRequestTimeout: z.string().nullish(),
});

/** Precedence, highest first: a flag, the drop-in files from last to first, the config file. */
export function settingsOf(view: ProcessView): KubeletSettings {
  const isK3s = view.program === 'k3s';
  const listensIn = isK3s ? view.sockets(POD_RESOURCES)[0]?.replace(POD_RESOURCES, '') : undefined;
  const written = isK3s ? k3sFlags(view, listensIn) : view.program === 'kubelite' ? kubeliteFlags(view) : view.words;
  // The kubelet takes underscores in a flag's name for hyphens.
  const flags = written.map((word) => word.replace(/^--[^=]*/, (name) => name.replaceAll('_', '-')));
  const name = flagOf(flags, '--hostname-override')?.trim().toLowerCase();
  const directory = flagOf(flags, '--config-dir');
  const dropIns = directory ? view.filesIn(directory).filter((path) => posix.extname(path) === '.conf') : [];
  const configs = [flagOf(flags, '--config') ?? [], dropIns].flat().map((path) => readYaml(view, path, kubeletConfig));
  const setting = (flag: string, key: keyof z.infer<typeof kubeletConfig>): string | undefined =>
    flagOf(flags, flag) ?? configs.findLast((config) => config?.[key])?.[key] ?? undefined;
  // k3s has a default of its own, and a file that has gone may have named any runtime.
  const usual = view.program === 'kubelet' && !configs.includes(undefined) ? CONTAINERD : undefined;
  return {
    root: flagOf(flags, '--root-dir'),
    criEndpoint: setting('--container-runtime-endpoint', 'containerRuntimeEndpoint') ?? usual,
    requestTimeoutMs: parseDuration(setting('--runtime-request-timeout', 'runtimeRequestTimeout')) ?? undefined,
    nodeName: name === '' ? undefined : name,
    isEarly: isK3s && listensIn === undefined,
  };
}
