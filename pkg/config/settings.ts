import { DEFAULT_KINDS } from '../model/resource.ts';
import { labels, names, namespaces } from './lists.ts';
import {
  dockerAddress,
  duration,
  kinds,
  listenAddress,
  listOf,
  nomadNamespace,
  nonEmpty,
  numberUpTo,
  objectName,
  oneOf,
  type Parse,
  socketPath,
} from './values.ts';

export interface Setting<T = unknown> {
  /** What help calls its value. */
  readonly value: string;
  readonly help: string;
  readonly parse: Parse<T>;
  readonly default?: string;
  readonly short?: string;
}

const setting = <T, Default extends string | undefined = undefined>(
  value: string,
  parse: Parse<T>,
  help: string,
  otherwise?: Default,
): Setting<T> & { readonly default: Default } => ({ value, parse, help, default: otherwise as Default });

/** The one schema. Each key is a config key; `--kebab-case` is its flag, and `ALLOCGC_SNAKE_CASE` its variable. */
export const SETTINGS = {
  source: setting(
    'names',
    listOf(oneOf('nomad', 'swarm', 'kubernetes')),
    'the schedulers to check: nomad, swarm or kubernetes; detected by default',
  ),
  nomadDataDir: setting('dir', nonEmpty, "the Nomad client's data_dir; detected by default"),
  nomadAllocDir: setting('dir', nonEmpty, "the Nomad client's alloc_dir; detected by default"),
  nomadConfig: setting('paths', listOf(nonEmpty), "the Nomad client's config files or folders; detected by default"),
  nomadTokenFile: setting('file', nonEmpty, 'a file with the Nomad token, instead of NOMAD_TOKEN; it may be rotated'),
  podmanSockets: setting(
    'sockets',
    listOf(socketPath),
    "the sockets that Nomad's Podman driver uses; detected by default",
  ),
  swarmManager: setting('addresses', listOf(dockerAddress), 'the Swarm managers to try; the local engine by default'),
  kubeconfig: setting('file', nonEmpty, "credentials to read pods and write reports; the pod's own account by default"),
  verdictTokenFile: setting('file', nonEmpty, 'a file with a Kubernetes token only for verdicts; it may be rotated'),
  kubeletRoot: setting('dir', nonEmpty, "the kubelet's root directory; detected by default"),
  criEndpoint: setting('socket', nonEmpty, "the CRI runtime's socket; detected by default"),
  nodeName: setting(
    'name',
    nonEmpty,
    "this node's name in Kubernetes and in reports; the host name by default, or for lookups the kubelet's",
  ),
  grace: setting('duration', duration(0), 'how long to wait before removing a leak', '1m'),
  interval: setting('duration', duration(100), 'the longest time between passes', '30s'),
  collect: setting('kinds', kinds, `the kinds to remove; "default" stands for ${DEFAULT_KINDS.join(', ')}`, 'default'),
  exemptNamespaces: setting('names', namespaces, 'never clean up in these namespaces or Swarm stacks'),
  exemptJobs: setting('names', names, 'never clean up these Nomad jobs, Swarm services or Kubernetes workloads'),
  exemptLabels: setting('labels', labels, 'never clean up workloads with this label or job meta (key or key=value)'),
  stateDir: setting('dir', nonEmpty, 'where the ledger (saved state) and audit log are kept', '/var/lib/allocgc'),
  output: {
    ...setting(
      'format',
      oneOf('table', 'wide', 'json', 'yaml', 'name'),
      'table, wide, json, yaml, or name (only full IDs)',
      'table',
    ),
    short: 'o',
  },
  mode: setting(
    'mode',
    oneOf('report', 'enforce'),
    'report removes only approved leaks; enforce removes every confirmed leak',
    'report',
  ),
  listen: setting('address', listenAddress, 'where to serve metrics, health checks and /leaks', '127.0.0.1:9753'),
  metricsListen: setting('address', listenAddress, 'a second address, for metrics and health checks only'),
  reporter: setting(
    'store',
    oneOf('on', 'off', 'nomad'),
    "where to report: on uses Kubernetes if there are credentials, nomad uses Nomad's Variables, and off uses neither",
    'on',
  ),
  fleetNamespace: setting('name', nomadNamespace, "the Nomad namespace of the fleet's Variables", 'default'),
  maxObjects: setting('count', numberUpTo(1_000_000), 'the limit on the leaks that one node lists in the fleet', '100'),
  keepCollected: setting('duration', duration(0), 'how long a collected leak stays listed', '10m'),
  heartbeat: setting('duration', duration(1000), 'the time between writes to an unchanged report', '5m'),
  leaseName: setting(
    'name',
    objectName,
    "the controller's Lease or lock, and its name in reports",
    'allocgc-controller',
  ),
  leaseDuration: setting('duration', duration(3000), 'how long a standby waits before it replaces the leader', '15s'),
  forgetAfter: setting('duration', duration(0), 'how long to keep the report of a node that is gone', '24h'),
  logLevel: setting('level', oneOf('info', 'warn', 'error'), 'info, warn or error', 'info'),
} satisfies Record<string, Setting>;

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

/** With `.yaml`, the settings of every command; with `.env`, their variables. The controller has its own token and mode. */
export const usualFiles = (forController: boolean): string => `/etc/allocgc/${forController ? 'controller' : 'agent'}`;
