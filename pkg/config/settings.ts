import { labels, names, namespaces } from './lists.ts';
import {
  dockerAddress,
  duration,
  kinds,
  listenAddress,
  listOf,
  nonEmpty,
  numberUpTo,
  objectName,
  oneOf,
  type Parse,
} from './values.ts';

export interface Setting<T = unknown> {
  /** What help calls its value. */
  readonly value: string;
  readonly help: string;
  readonly parse: Parse<T>;
  readonly default?: string;
  readonly short?: string;
}

/** The one schema. Each key is a config key; `--kebab-case` is its flag, and `ALLOCGC_SNAKE_CASE` its variable. */
export const SETTINGS = {
  source: {
    value: 'names',
    help: 'the schedulers to ask; detected when left out',
    parse: listOf(oneOf('nomad', 'swarm', 'kubernetes')),
  },
  nomadDataDir: { value: 'dir', help: "the Nomad client's data_dir; detected when left out", parse: nonEmpty },
  nomadAllocDir: { value: 'dir', help: "the Nomad client's alloc_dir, if it is not under data_dir", parse: nonEmpty },
  nomadTokenFile: {
    value: 'file',
    help: 'holds the Nomad token, in place of NOMAD_TOKEN; may rotate',
    parse: nonEmpty,
  },
  swarmManager: {
    value: 'addresses',
    help: 'Swarm managers to ask, in turn; the local engine when left out',
    parse: listOf(dockerAddress),
  },
  kubeconfig: {
    value: 'file',
    help: "credentials for Kubernetes, to ask it and to report to it; the pod's own when left out",
    parse: nonEmpty,
  },
  verdictTokenFile: {
    value: 'file',
    help: "holds a Kubernetes token that is used only to ask about this node's pods; may rotate",
    parse: nonEmpty,
  },
  kubeletRoot: { value: 'dir', help: "the kubelet's root directory; detected when left out", parse: nonEmpty },
  criEndpoint: { value: 'socket', help: "the CRI runtime's socket; detected when left out", parse: nonEmpty },
  nodeName: {
    value: 'name',
    help: "this node's name in Kubernetes and in reports; the host name when left out",
    parse: nonEmpty,
  },
  grace: { value: 'duration', help: 'how long a leak must be seen before it goes', parse: duration(0), default: '1m' },
  interval: { value: 'duration', help: 'the longest time between passes', parse: duration(100), default: '30s' },
  collect: { value: 'kinds', help: 'the kinds of resource to remove', parse: kinds, default: 'default' },
  exemptNamespaces: { value: 'names', help: 'namespaces or stacks whose owners are never touched', parse: namespaces },
  exemptJobs: { value: 'names', help: 'the same, by Nomad job, Swarm service or Kubernetes workload', parse: names },
  exemptLabels: {
    value: 'labels',
    help: "the same, by key or key=value in a job's meta, or a container's or pod's labels",
    parse: labels,
  },
  stateDir: {
    value: 'dir',
    help: 'where the ledger and the audit log are',
    parse: nonEmpty,
    default: '/var/lib/allocgc',
  },
  output: {
    value: 'format',
    short: 'o',
    help: 'table, wide, json, yaml, or name for full IDs alone',
    parse: oneOf('table', 'wide', 'json', 'yaml', 'name'),
    default: 'table',
  },
  mode: {
    value: 'mode',
    help: 'report removes only what is approved; enforce removes every confirmed leak',
    parse: oneOf('report', 'enforce'),
    default: 'report',
  },
  listen: {
    value: 'address',
    help: 'where to serve metrics, health and /leaks',
    parse: listenAddress,
    default: '127.0.0.1:9753',
  },
  metricsListen: {
    value: 'address',
    help: 'a second address, for metrics and health without /leaks',
    parse: listenAddress,
  },
  reporter: {
    value: 'switch',
    help: 'off makes no Kubernetes objects, whatever the credentials',
    parse: oneOf('on', 'off'),
    default: 'on',
  },
  maxObjects: { value: 'count', help: 'the most Leak objects to make', parse: numberUpTo(1_000_000), default: '100' },
  keepCollected: {
    value: 'duration',
    help: 'how long a collected leak stays on show',
    parse: duration(0),
    default: '10m',
  },
  heartbeat: {
    value: 'duration',
    help: 'the time between writes to an unchanged NodeReport',
    parse: duration(1000),
    default: '5m',
  },
  leaseName: {
    value: 'name',
    help: "the controller's Lease, and the node that its objects name",
    parse: objectName,
    default: 'allocgc-controller',
  },
  leaseDuration: {
    value: 'duration',
    help: 'how long a standby waits for a silent leader',
    parse: duration(3000),
    default: '15s',
  },
  forgetAfter: {
    value: 'duration',
    help: "how long a silent agent's objects outlast its node",
    parse: duration(0),
    default: '24h',
  },
  logLevel: {
    value: 'level',
    help: 'info, warn or error',
    parse: oneOf('info', 'warn', 'error'),
    default: 'info',
  },
} as const satisfies Record<string, Setting>;

export type Key = keyof typeof SETTINGS;
export const KEYS = Object.keys(SETTINGS) as Key[];
export const EXEMPTIONS: readonly Key[] = ['exemptNamespaces', 'exemptJobs', 'exemptLabels'];

export type Config = {
  readonly [K in Key]:
    ReturnType<(typeof SETTINGS)[K]['parse']> | ((typeof SETTINGS)[K] extends { default: string } ? never : undefined);
};

const kebab = (key: string): string => key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
export const flagOf = (key: string): string => `--${kebab(key)}`;
export const variableOf = (key: string): string => `ALLOCGC_${kebab(key).replaceAll('-', '_').toUpperCase()}`;
