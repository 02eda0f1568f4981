// The model's own picture of a node. It imports nothing from the product.

export interface Job {
  name: string;
  /** `custom` is a CNI network that keeps its leases where allocgc does not look. */
  network: 'bridge' | 'host' | 'custom';
  port: number;
  /** Nothing replaces it when it fails. */
  system: boolean;
  logs: boolean;
  delayMs: number;
  sidecar: boolean;
  /** The leader ignores its stop signal. */
  stubborn: boolean;
  /** On Kubernetes: the hook of its leader, and of its sidecar. */
  preStop?: 'exec' | 'sleep' | 'fails' | 'hangs';
  poststopMs: number;
  /** How long the client takes to remove its network and volume, after it has reported its end. */
  clearUpMs?: number;
  /** Its tasks are plain processes under an executor, on the host's network. */
  exec?: boolean;
  /** With `exec`: its driver is exec2, which has no executor. A stranger gets a mount in `alloc_mounts`. */
  exec2?: boolean;
  /**
   * Its driver is a plugin that allocgc cannot list. A `container` binds its directory from a mount namespace of its
   * own. A `machine` shows nothing but a process in its network namespace, if it has one.
   */
  runtime?: 'container' | 'machine';
  /** Its driver is Podman. When it is `hidden`, no mount shows that it runs. */
  podman?: 'plain' | 'hidden';
  /** It has a prestart task, whose logmon stays. */
  prestart?: boolean;
  secrets?: boolean;
  volume?: string;
  /** It has a Consul service with a sidecar. */
  services?: boolean;
  /** It has the label that exempts it. */
  precious?: boolean;
  /** It is the CSI plugin. */
  plugin?: boolean;
}

export const WEB: Job = {
  name: 'web',
  network: 'bridge',
  port: 8080,
  system: false,
  logs: true,
  delayMs: 0,
  sidecar: false,
  stubborn: false,
  poststopMs: 0,
};

export const PLUGIN = { name: 'plugin', plugin: true, system: true, network: 'host', port: 9808 } as const;

export const isExempt = ({ precious, volume }: Omit<Job, 'name'>) => precious === true && !volume;
export const labelsOf = (job: Job) => ({ keep: isExempt(job) ? 'yes' : 'no' });
export const EXEMPTIONS = { namespaces: [], jobs: [], labels: [{ key: 'keep', value: 'yes' }] };

export const KILL_TIMEOUT_MS = 4000;

export const externalId = (volume: string) => `vol-of-${volume}`;

export interface Helper {
  pid: number;
  started: number;
  connected: boolean;
}

export interface Task {
  name: 'leader' | 'sidecar' | 'poststop' | 'init';
  /** Or, under `exec`, its process. */
  container?: { id: string; running: boolean; pid?: number; started?: number; startedAt?: number };
  logmon?: Helper;
  /** Or, under `exec`, its executor. */
  logger?: Helper;
  /** When allocgc first signalled it. */
  signalledAt?: number;
}

/** One allocation, or one stranger that looks like one, with all that it has on the host. */
export class Workload {
  readonly id: string;
  readonly job: Job;
  readonly tasks: Task[];
  /** Another scheduler's, or another Nomad client's. */
  foreign = false;
  /** The local client runs it, or is stopping it. */
  supervised = false;
  stopping = false;
  /** The client has reported its end, and has yet to remove its network and volume. */
  clearing = false;
  /** Every task has ended for good, as far as the scheduler goes. */
  ended = false;
  hasRun = false;
  hasDirectory = false;
  hasSecrets = false;
  published = false;
  cgroup?: string;
  /** When it was placed and started, and which allocation it replaces. */
  placedAt = 0;
  startedAt = 0;
  previous?: Workload;
  sandbox?: string;
  /** Its sandbox is being made, and the runtime does not list it yet. */
  unlisted = false;
  /** The ID that its sandbox has, or had. */
  attachment?: string;
  address?: string;
  /** Its rules that carry its ID. */
  hasRules = false;
  hasCache = false;
  /** What the Consul agent has of it. */
  services: string[] = [];
  /** Cancels what the client has scheduled for it. */
  cancel?: () => void;

  constructor(id: string, job: Job) {
    this.id = id;
    this.job = job;
    this.tasks = [{ name: 'leader' }];
    if (job.sidecar) this.tasks.push({ name: 'sidecar' });
    if (job.poststopMs > 0) this.tasks.push({ name: 'poststop' });
    if (job.prestart) this.tasks.push({ name: 'init' });
  }

  get running(): boolean {
    return this.tasks.some(({ container }) => container?.running);
  }

  /** The address that its interface holds. */
  get interface(): string | undefined {
    return this.sandbox && this.address;
  }
}

export class SimulatedNode {
  readonly workloads: Workload[] = [];
  /** By address. No workload: an empty file. */
  readonly leases = new Map<string, Workload | undefined>();
  readonly forwarded = new Set<string>();
  readonly staged = new Set<string>();
  reusedPid = false;
  #highestPid = 0;
  #serial = 0;
  readonly #hasUuids: boolean;

  constructor(hasUuids: boolean) {
    this.#hasUuids = hasUuids;
  }

  /** Counts up, as hex digits. */
  serial(length: number): string {
    return (
      (Math.imul(++this.#serial, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0') + this.#serial.toString(16)
    ).padEnd(length, 'a');
  }

  uuid(): string {
    return this.serial(32).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  }

  add(job: Job): Workload {
    const workload = new Workload(this.#hasUuids ? this.uuid() : this.serial(25), {
      ...job,
      ...(job.exec && { network: 'host', runtime: undefined }),
      podman: job.exec || job.runtime ? undefined : job.podman,
    });
    this.workloads.push(workload);
    return workload;
  }

  /** The lowest free PID, so that PIDs are reused at once. */
  helper(now: number): Helper {
    const taken = new Set(
      this.workloads.flatMap(({ tasks }) => tasks.flatMap((t) => [t.logmon?.pid, t.logger?.pid, t.container?.pid])),
    );
    let pid = 100;
    while (taken.has(pid)) pid++;
    this.reusedPid ||= pid <= this.#highestPid;
    this.#highestPid = Math.max(pid, this.#highestPid);
    return { pid, started: now + ++this.#serial, connected: true };
  }

  /** CNI ADD, with the lowest free address, so that addresses are reused at once. */
  attach(workload: Workload): void {
    const custom = workload.job.network === 'custom';
    const isTaken = (address: string) =>
      this.leases.has(address) || this.workloads.some((other) => other.interface === address);
    let last = 2;
    const address = () => `${custom ? '10.90.0' : '172.26.64'}.${last}`;
    while (isTaken(address())) last++;
    Object.assign(workload, { address: address(), sandbox: this.serial(64), hasRules: true, hasCache: true });
    workload.attachment = workload.sandbox;
    if (!custom) this.leases.set(address(), workload);
    this.forwarded.add(address());
  }

  /** CNI DEL, and the sandbox. */
  detach(workload: Workload): void {
    const { address } = workload;
    if (address && workload.interface) this.forwarded.delete(address);
    if (address && this.leases.get(address) === workload) this.leases.delete(address);
    Object.assign(workload, { sandbox: undefined, hasRules: false, hasCache: false });
  }

  /** As the client does at a clean stop. */
  unpublish(workload: Workload): void {
    workload.published = false;
    const { volume } = workload.job;
    if (volume && !this.workloads.some((other) => other.published && other.job.volume === volume))
      this.staged.delete(volume);
  }

  /** Who answers on a host port. The oldest rule wins, as in the real firewall. */
  answers(port: number): Workload | undefined {
    const first = this.workloads.find(
      (one) => one.job.port === port && (one.job.network === 'host' ? one.running : one.hasRules),
    );
    return first?.running ? first : undefined;
  }

  /** Names what a workload still has, but for the directory and mounts that Nomad keeps for a while. */
  remainsOf(workload: Workload): string[] {
    const { tasks, sandbox, hasRules, hasCache } = workload;
    return [
      tasks.some(({ container }) => (workload.job.exec || workload.job.runtime ? container?.running : container)) &&
        'container',
      tasks.some(({ logmon, logger }) => logmon ?? logger) && 'helper',
      sandbox && 'sandbox',
      hasRules && 'rules',
      hasCache && 'cache',
      [...this.leases.values()].includes(workload) && 'lease',
      workload.published && 'volume',
      workload.cgroup && 'cgroup',
    ].filter((name) => typeof name === 'string');
  }
}
