// The settings of a running kubelet, from its flags and its config files.
import { readdirSync } from 'node:fs';
import { posix } from 'node:path';
import parseDuration from 'parse-duration';
import { parse } from 'yaml';
import { z } from 'zod';
import { readSmallFile, readText, unlessAbsent } from '../../host/files.ts';
import { hostAt } from '../../host/host.ts';
import { programOf } from '../../host/processes.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { messageOf } from '../../model/verdict.ts';

const MAX_FILE_BYTES = 1024 * 1024;
const K3S = { config: '/etc/rancher/k3s/config.yaml', data: '/var/lib/rancher/k3s' };

export const CONTAINERD = '/run/containerd/containerd.sock';

export interface KubeletSettings {
  readonly root?: string;
  readonly criEndpoint?: string;
  readonly requestTimeoutMs?: number;
}

/** A process's command line and files, as it sees them itself. */
export interface ProcessView {
  readonly program: string;
  /** With the program's name first. */
  readonly words: readonly string[];
  variable(name: string): string | undefined;
  /** Undefined for a file that does not exist. */
  read(path: string): string | undefined;
  /** The files at any depth below a directory, in the order in which the kubelet reads them. */
  filesIn(directory: string): string[];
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
    words: fields('cmdline'),
    variable: (name) =>
      fields('environ')
        .find((entry) => entry.startsWith(`${name}=`))
        ?.slice(name.length + 1),
    read: (path) => unlessAbsent(() => readSmallFile(at(path), MAX_FILE_BYTES)) ?? undefined,
    filesIn,
  };
}

/** Every value of a flag, written as `--flag=value` or as `--flag value`. */
export const valuesOf = (words: readonly string[], flag: string): string[] =>
  words.flatMap((word, i) => {
    if (word === flag) return words[i + 1] ?? [];
    return word.startsWith(`${flag}=`) ? word.slice(flag.length + 1) : [];
  });

const flagOf = (words: readonly string[], flag: string): string | undefined => valuesOf(words, flag).at(-1);

function readYaml<T>(view: ProcessView, path: string, shape: z.ZodType<T>): T | undefined {
  try {
    const text = view.read(path);
    return text === undefined ? undefined : shape.parse(parse(text, { uniqueKeys: false, logLevel: 'error' }) ?? {});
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

const k3sConfig = z.object({
  'container-runtime-endpoint': z.string().optional(),
  'data-dir': z.string().optional(),
  'kubelet-arg': z.union([z.string(), z.array(z.string())]).optional(),
});

/** k3s runs the kubelet inside itself, and passes flags on to it. */
function k3sFlags(view: ProcessView): string[] {
  const config = readYaml(view, flagOf(view.words, '--config') ?? K3S.config, k3sConfig) ?? {};
  const data = flagOf(view.words, '--data-dir') ?? config['data-dir'] ?? K3S.data;
  const endpoint = flagOf(view.words, '--container-runtime-endpoint') ?? config['container-runtime-endpoint'];
  const passed = [config['kubelet-arg'] ?? [], valuesOf(view.words, '--kubelet-arg')].flat();
  return [
    `--config-dir=${data}/agent/etc/kubelet.conf.d`,
    ...(endpoint === undefined ? [] : [`--container-runtime-endpoint=${endpoint}`]),
    ...passed.map((flag) => flag.replace(/^-*/, '--')),
  ];
}

const kubeletConfig = z.object({
  containerRuntimeEndpoint: z.string().nullish(),
  runtimeRequestTimeout: z.string().nullish(),
});

/** Precedence, highest first: a flag, the drop-in files from last to first, the config file. */
export function settingsOf(view: ProcessView): KubeletSettings {
  const flags =
    view.program === 'kubelite' ? kubeliteFlags(view) : view.program === 'k3s' ? k3sFlags(view) : view.words;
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
  };
}
