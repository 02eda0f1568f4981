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
    help: 'the schedulers to check: nomad, swarm or kubernetes; detected by default',
    parse: listOf(oneOf('nomad', 'swarm', 'kubernetes')),
  },
  nomadDataDir: { value: 'dir', help: "the Nomad client's data_dir; detected by default", parse: nonEmpty },
  nomadAllocDir: { value: 'dir', help: "the Nomad client's alloc_dir, if it is not under data_dir", parse: nonEmpty },
  nomadTokenFile: {
    value: 'file',
    help: 'a file with the Nomad token, used instead of NOMAD_TOKEN; it is read again when it changes',
    parse: nonEmpty,
  },
  swarmManager: {
    value: 'addresses',
    help: 'the Swarm managers to try, in order; the local Docker engine by default',
    parse: listOf(dockerAddress),
  },
  kubeconfig: {
    value: 'file',
    help: "the kubeconfig for reading pods and writing reports; the pod's service account by default",
    parse: nonEmpty,
  },
  verdictTokenFile: {
    value: 'file',
    help: "a file with a Kubernetes token that is used only to read this node's pods; it is read again when it changes",
    parse: nonEmpty,
  },
  kubeletRoot: { value: 'dir', help: "the kubelet's root directory; detected by default", parse: nonEmpty },
  criEndpoint: { value: 'socket', help: "the CRI runtime's socket; detected by default", parse: nonEmpty },
  nodeName: {
    value: 'name',
    help: "this node's name in Kubernetes and in reports; the host name by default",
    parse: nonEmpty,
  },
  grace: { value: 'duration', help: 'how long to wait before removing a leak', parse: duration(0), default: '1m' },
  interval: { value: 'duration', help: 'the longest time between passes', parse: duration(100), default: '30s' },
  collect: { value: 'kinds', help: 'the kinds of resource to remove', parse: kinds, default: 'default' },
  exemptNamespaces: { value: 'names', help: 'never clean up in these namespaces or Swarm stacks', parse: namespaces },
  exemptJobs: {
    value: 'names',
    help: 'never clean up these jobs, Swarm services or Kubernetes workloads',
    parse: names,
  },
  exemptLabels: {
    value: 'labels',
    help: 'never clean up workloads with this key or key=value in their job meta, container labels or pod labels',
    parse: labels,
  },
  stateDir: {
    value: 'dir',
    help: 'the directory for the ledger (the saved state of allocgc) and the audit log',
    parse: nonEmpty,
    default: '/var/lib/allocgc',
  },
  output: {
    value: 'format',
    short: 'o',
    help: 'table, wide, json, yaml, or name (which prints only full IDs)',
    parse: oneOf('table', 'wide', 'json', 'yaml', 'name'),
    default: 'table',
  },
  mode: {
    value: 'mode',
    help: 'in report mode only approved leaks are removed; in enforce mode every confirmed leak is removed',
    parse: oneOf('report', 'enforce'),
    default: 'report',
  },
  listen: {
    value: 'address',
    help: 'the address that serves metrics, health checks and /leaks',
    parse: listenAddress,
    default: '127.0.0.1:9753',
  },
  metricsListen: {
    value: 'address',
    help: 'a second address that serves metrics and health checks, but not /leaks',
    parse: listenAddress,
  },
  reporter: {
    value: 'switch',
    help: 'on or off; with off, no Kubernetes objects are created even if there are credentials',
    parse: oneOf('on', 'off'),
    default: 'on',
  },
  maxObjects: {
    value: 'count',
    help: 'the limit on Leak objects to create',
    parse: numberUpTo(1_000_000),
    default: '100',
  },
  keepCollected: {
    value: 'duration',
    help: 'how long a collected leak stays listed',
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
    help: "the name of the controller's Lease, which is also the node name in its objects",
    parse: objectName,
    default: 'allocgc-controller',
  },
  leaseDuration: {
    value: 'duration',
    help: 'how long a standby controller waits before it replaces a leader that has stopped',
    parse: duration(3000),
    default: '15s',
  },
  forgetAfter: {
    value: 'duration',
    help: 'how long to keep the objects of an agent that has stopped reporting and whose node is gone',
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
