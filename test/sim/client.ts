import type { Servers } from './servers.ts';
import type { Mutex, Time } from './time.ts';
import { type Job, KILL_TIMEOUT_MS, type SimulatedNode, type Task, type Workload } from './workload.ts';

const RESCHEDULE_MS = 5000;
/** From the server's placement to the CNI ADD. */
const START_MS = 3000;

/** The Nomad client and scheduler, with the ways in which they leak. */
export class Client {
  /** Changes with each start. Undefined while it is down. */
  pid: number | undefined = 1;
  /** After a restore or a rebuild of the servers, it ignores them for a while. */
  deafUntil = 0;
  #starts = 1;
  readonly #time: Time;
  readonly #node: SimulatedNode;
  readonly #servers: Servers;
  readonly #ipamLock: Mutex;

  constructor(time: Time, node: SimulatedNode, servers: Servers, ipamLock: Mutex) {
    this.#time = time;
    this.#node = node;
    this.#servers = servers;
    this.#ipamLock = ipamLock;
  }

  schedule(job: Job, afterMs = START_MS): Workload {
    const workload = this.#node.add(job);
    workload.placedAt = this.#time.now;
    this.#servers.place(workload);
    this.#later(workload, afterMs, () => this.startNow(workload));
    return workload;
  }

  /** The servers stop it, and place a successor that may take over its data. */
  replace(workload: Workload): void {
    const successor = Object.assign(this.schedule(workload.job), { previous: workload });
    this.#servers.update(workload, { desired: 'stop', next: successor.id });
  }

  /** Brings the node in line with the servers. */
  sync(): void {
    if (!this.pid || this.#time.now < this.deafUntil) return;
    for (const workload of this.#node.workloads) {
      const placement = this.#servers.of(workload);
      // Restored servers may want what has since ended, and learn better.
      if (workload.ended && placement && !placement.allDead) this.#report(workload, 'complete', workload.clearing);
      if (workload.hasRun && !workload.supervised && !workload.ended && placement?.desired === 'stop')
        this.#abandon(workload);
      if (placement?.status === 'pending' && workload.supervised) this.#servers.update(workload, { status: 'running' });
      if (placement?.desired === 'run' && !workload.hasRun && !workload.cancel)
        this.#later(workload, START_MS, () => this.startNow(workload));
      if (workload.supervised && !workload.stopping && placement?.desired !== 'run') this.#stop(workload);
      if (!workload.supervised && workload.ended && !placement) {
        Object.assign(workload, { hasDirectory: false, hasSecrets: false, services: [] });
      }
    }
  }

  #later(workload: Workload, ms: number, then: () => void): void {
    workload.cancel?.();
    workload.cancel = this.pid ? this.#time.after(ms, () => ((workload.cancel = undefined), then())) : undefined;
  }

  startNow(workload: Workload): void {
    const begin = () => {
      if (!this.pid || workload.supervised || workload.ended || this.#servers.of(workload)?.desired !== 'run') return;
      Object.assign(workload, { supervised: true, hasDirectory: true, hasRun: true, startedAt: this.#time.now });
      if (workload.job.network !== 'host') this.#node.attach(workload);
      const { volume, secrets, exec } = workload.job;
      Object.assign(workload, {
        hasSecrets: secrets === true,
        published: volume !== undefined,
        cgroup: exec ? this.#node.uuid() : undefined,
      });
      if (volume) this.#node.staged.add(volume);
      if (workload.job.services) workload.services = ['http', 'http-sidecar-proxy'];
      for (const task of workload.tasks) if (task.name !== 'poststop') this.#run(workload, task);
      for (const task of workload.tasks)
        if (task.name === 'init') Object.assign(task, { container: undefined, logger: undefined });
      this.#servers.update(workload, { status: 'running' });
    };
    if (workload.job.network !== 'bridge') return begin();
    this.#ipamLock.take(() => {
      begin();
      this.#ipamLock.release();
    });
  }

  #run({ job }: Workload, task: Task): void {
    const { now } = this.#time;
    if (job.logs) task.logmon ??= this.#node.helper(now);
    if ((job.logs && !job.runtime && !job.podman) || job.exec) task.logger = this.#node.helper(now);
    if (job.exec && job.exec2) task.logger = undefined;
    task.container = { id: this.#node.serial(64), running: true, startedAt: now };
    if (job.exec) Object.assign(task.container, this.#node.helper(now));
  }

  /** `nomad alloc restart -all-tasks`, as far as the prestart task goes. */
  rerunPrestart(workload: Workload, ms: number): void {
    const task = workload.tasks.find(({ name }) => name === 'init')!;
    this.#run(workload, task);
    this.#servers.update(workload, { initRuns: true });
    this.#time.after(ms, () => {
      if (!workload.supervised) return;
      Object.assign(task, { container: undefined, logger: undefined });
      this.#servers.update(workload, { initRuns: false });
    });
  }

  /** The shutdown delay, the tasks in turn, a gap, the poststop task, the report, and only then the network. */
  #stop(workload: Workload): void {
    workload.stopping = true;
    workload.services = [];
    const { job, tasks } = workload;
    const end = (task: Task) => () =>
      Object.assign(task, { container: undefined, logmon: undefined, logger: undefined });
    const steps: [number, () => void][] = [[job.delayMs, () => undefined]];
    for (const task of tasks) {
      if (task.name === 'poststop')
        steps.push(
          [500, () => task.container || !workload.hasDirectory || this.#run(workload, task)],
          [job.poststopMs, end(task)],
        );
      else steps.push([job.stubborn && task.name === 'leader' ? KILL_TIMEOUT_MS : 300, end(task)]);
    }
    steps.push([0, () => this.#report(Object.assign(workload, { clearing: true }), 'complete', true)]);
    steps.push([job.clearUpMs ?? 800, () => this.#release(workload)]);
    const next = () => {
      const [ms, step] = steps.shift()!;
      this.#later(workload, ms, () => {
        step();
        if (steps.length > 0) next();
      });
    };
    next();
  }

  #release(workload: Workload): void {
    this.#node.detach(workload);
    this.#node.unpublish(workload);
    Object.assign(workload, { supervised: false, stopping: false, clearing: false, cgroup: undefined });
  }

  #report(workload: Workload, status: 'complete' | 'failed', exited = false): void {
    workload.ended = true;
    this.#servers.update(workload, { status, allDead: true, exited });
  }

  /** The process ends. Tasks and helpers live on. */
  kill(): void {
    this.pid = undefined;
    for (const workload of this.#node.workloads) {
      workload.cancel?.();
      Object.assign(workload, { cancel: undefined, clearing: false });
      for (const { logmon, logger } of workload.tasks)
        for (const helper of [logmon, logger]) if (helper) helper.connected = false;
    }
  }

  /** @param remembers false: its state database is lost */
  start(remembers = true): void {
    this.pid = ++this.#starts;
    this.#servers.state.node = 'ready';
    for (const workload of this.#node.workloads) {
      if (workload.foreign) continue;
      const placement = this.#servers.of(workload);
      if (placement?.status === 'unknown') this.#servers.update(workload, { status: 'running' });
      if (workload.ended) workload.supervised = false;
      else if (!workload.hasRun) this.#later(workload, START_MS, () => this.startNow(workload));
      else if (placement?.desired === 'run' || (remembers && workload.supervised)) this.#restore(workload);
      else this.#abandon(workload);
    }
    this.sync();
  }

  /** Restored while stopping, it honours the whole delay again, and does not connect to logmon. */
  #restore(workload: Workload): void {
    for (const { logmon, logger } of workload.tasks) {
      if (logmon) logmon.connected = !workload.stopping;
      if (logger) logger.connected = true;
    }
    workload.supervised = true;
    if (workload.stopping) this.#stop(workload);
  }

  #abandon(workload: Workload): void {
    workload.supervised = false;
    if (this.#servers.of(workload)) this.#report(workload, 'complete');
  }

  /** @param keepsContainers as 1.5.0 does */
  failRestore(workload: Workload, keepsContainers: boolean): void {
    this.kill();
    this.#report(workload, 'failed', !keepsContainers);
    this.#servers.update(workload, { failedRestore: true });
    this.start();
    for (const task of workload.tasks) {
      task.logmon = undefined;
      if (task.logger) task.logger.connected = true;
      if (!keepsContainers) Object.assign(task, { container: undefined, logger: undefined });
    }
    if (!keepsContainers) workload.sandbox = undefined;
    if (workload.job.system) return;
    this.#time.after(RESCHEDULE_MS, () => this.#servers.of(workload)?.desired === 'run' && this.replace(workload));
  }

  /** Processes, namespaces and rules go. Leases, caches and exited containers stay. */
  powerOff(): void {
    this.kill();
    this.#node.forwarded.clear();
    this.#node.staged.clear();
    for (const workload of this.#node.workloads) {
      workload.ended ||= workload.hasRun;
      Object.assign(workload, {
        sandbox: undefined,
        hasRules: false,
        supervised: false,
        published: false,
        hasSecrets: false,
        cgroup: undefined,
      });
      for (const task of workload.tasks) {
        Object.assign(task, { logmon: undefined, logger: undefined });
        if (task.container) task.container.running = false;
      }
    }
  }
}
