import { FleetOracle } from './fleet-oracle.ts';
import { LEAST_STOP_MS, podPeriodLeftMs } from './kubernetes-stop.ts';
import type { Program } from './program.ts';
import { isExempt, KILL_TIMEOUT_MS, type Task, type Workload } from './workload.ts';
import type { World } from './world.ts';

/** The oldest that a look may be when it is acted on: a few slow calls, and no wait. */
const FRESH_MS = 20_000;
const LOST = 'lost by the servers';
const OUTAGE_GRACE_MS = 5000;
export const DAMAGED = '{"version":1,"own';

/** Judges every change that allocgc makes by the model's own truth, never by the product's verdicts. */
export class Oracle {
  readonly violations: string[] = [];
  readonly approved = new Set<Workload>();
  readonly held = new Set<Workload>();
  readonly fleet: FleetOracle;
  paused = false;
  /** A damaged ledger has not been answered for. */
  unanswered = false;
  /** Workloads that the servers lost, with the index at which they were made. */
  readonly lostWithState = new Map<Workload, { since: number; index: number }>();
  /** A record that a restore has brought back is as new to the agent as one just written. */
  replacedAt = 0;
  #vanished?: { together: Workload[]; bystanders: number };
  /** Counts the changes to what an operator has said. */
  era = 0;
  /** Workloads whose record the agent has had time to see. */
  readonly known = new Set<Workload>();
  /** Running workloads that the agent has had time to find a lasting reason to hold. */
  readonly #mustHold = new Map<Workload, string>();
  readonly #unwantedSince = new Map<Workload, number>();
  /** Restored servers and a returning client bring workloads back. No look that began earlier can know. */
  readonly #aliveSince = new Map<Workload, number>();
  readonly #deleted = new Set<Workload>();
  readonly #world: World;
  #observedAt = 0;
  changes = 0;

  constructor(world: World) {
    this.#world = world;
    this.fleet = new FleetOracle(world);
  }

  fail(what: string): void {
    this.violations.push(`at ${this.#world.time.now} ms: ${what}`);
  }

  /** Whether an undisturbed agent must have looked since `since`. */
  #noticed(since: number): boolean {
    const { time, faults, disturbedAt, agent, settings } = this.#world;
    return faults === 0 && agent !== undefined && time.now - Math.max(since, disturbedAt) > settings.intervalMs + 5000;
  }

  #isWanted(workload: Workload): boolean {
    const { client, servers } = this.#world;
    const desired = !workload.ended && servers.of(workload)?.desired === 'run';
    if (this.approved.has(workload)) {
      // An approval skips the wait, so only what can be seen at once still protects.
      return desired || workload.tasks.some(({ logmon }) => logmon?.connected);
    }
    if (workload.clearing && (workload.sandbox ?? workload.published)) return true;
    // A client that is down may take a running workload back, unless its node was deleted meanwhile.
    const signs = [client.pid !== undefined, workload.running, !this.#deleted.has(workload)];
    const cared = signs.filter(Boolean).length >= 2;
    return desired || (!workload.ended && workload.supervised && cared);
  }

  #isOnlyCopy(workload: Workload): boolean {
    const placement = this.#world.servers.of(workload);
    return placement?.status === 'failed' && placement.desired === 'run' && workload.running;
  }

  /** Brings up to date what the agent can fairly be expected to know. */
  observe(): void {
    const { node, servers, time, scheduler } = this.#world;
    for (const workload of node.workloads) {
      const placement = servers.of(workload);
      const desired = placement?.desired === 'run' && !workload.ended;
      if (!desired && !this.#unwantedSince.has(workload)) this.#unwantedSince.set(workload, this.#observedAt);
      if (!this.#isWanted(workload) && !this.#isOnlyCopy(workload)) this.#aliveSince.delete(workload);
      else if (!this.#aliveSince.has(workload))
        this.#aliveSince.set(workload, this.#unwantedSince.has(workload) ? time.now : -1);
      // Kubernetes keeps no record of a pod that has ended, and only Nomad needs one to call a node deleted.
      const isOnRecord = placement && !(scheduler.name === 'kubernetes' && placement.allDead);
      const givenUp = placement ? placement.desired === 'stop' : scheduler.name !== 'nomad';
      if (
        isOnRecord &&
        (workload.running || workload.hasDirectory) &&
        this.#noticed(Math.max(placement.modifiedAt, this.replacedAt))
      ) {
        this.known.add(workload);
        if (this.#isOnlyCopy(workload) && workload.job.system) this.#mustHold.set(workload, 'the only copy');
      }
      if (placement && !this.#isOnlyCopy(workload)) this.#mustHold.delete(workload);
      if (givenUp && !servers.state.node) this.#deleted.add(workload);
      const lost = this.lostWithState.get(workload);
      if (lost && !placement && servers.state.index < lost.index && this.#noticed(lost.since)) {
        this.#mustHold.set(workload, LOST);
      }
    }
    this.#observedAt = time.now;
  }

  vanishing(together: Workload[]): void {
    const idle = this.#world.node.workloads.filter((one) => one.hasRun && !one.running && one.ended);
    this.#vanished = { together, bystanders: idle.length };
  }

  #isPartOfMassDisappearance(workload: Workload): boolean {
    const { node, servers } = this.#world;
    // Swarm and Kubernetes then say NodeDeleted, which is no mystery.
    if (this.#world.scheduler.name !== 'nomad' && this.#world.reached.has('event: node deleted')) return false;
    const gone = this.#vanished?.together.filter((one) => one.running && !one.supervised && !servers.of(one)) ?? [];
    return (
      gone.includes(workload) &&
      gone.length > 3 &&
      gone.length > (node.workloads.length - this.#vanished!.bystanders) / 2
    );
  }

  /** The ledger is gone, and with it all that the agent knew. */
  forget(): void {
    this.#world.disturb();
    for (const memory of [this.held, this.known, this.#mustHold, this.lostWithState]) memory.clear();
    this.fleet.forgetLedger();
    this.era++;
    this.paused = false;
    this.unanswered = true;
  }

  overwriting(ledger: string | undefined): void {
    if (ledger === DAMAGED && !this.#world.disk.setAside.has(ledger)) this.fail('a damaged ledger was overwritten');
  }

  /** A pod is looked up by its name, which only its record and its containers give. Its network names its sandbox. */
  #hasName({ authority }: Program, workload: Workload): boolean {
    const exists = workload.sandbox !== undefined || workload.tasks.some(({ container }) => container);
    const isListed = exists && !authority.hasWrongRuntime;
    return this.#world.scheduler.name !== 'kubernetes' || isListed || this.known.has(workload);
  }

  /** Why a workload must not be touched now, if it must not. */
  #protection(program: Program, workload: Workload): string | undefined {
    const { time, settings } = this.#world;
    if (workload.foreign) return workload.running ? "is another's" : undefined;
    if ((this.#aliveSince.get(workload) ?? -1) >= program.authority.at) return undefined;
    if (this.#isWanted(workload)) return 'is alive';
    const hasName = this.#hasName(program, workload);
    if (hasName && !program.authority.lookedUp.has(workload.id)) return 'was not looked up by its ID';
    const ids = hasName ? [workload.id] : [workload.id, `sandbox-${workload.attachment}`];
    if (!ids.some((id) => program.audited.has(id))) return 'is not in the audit log';
    if (this.held.has(workload) || this.paused) return 'is held by an operator';
    if (workload.running && this.fleet.brakes(program, workload)) return 'runs under the fleet brake';
    if (isExempt(workload.job) && this.known.has(workload)) return 'is exempt';
    if (this.approved.has(workload)) return undefined;
    if (isExempt(workload.job) && workload.running) return 'may be exempt';
    if (this.unanswered) return 'may have had a hold in the damaged ledger';
    if (this.#isOnlyCopy(workload)) return 'is the only copy';
    if (workload.running && this.#mustHold.has(workload)) return `is ${this.#mustHold.get(workload)}`;
    if (this.#isPartOfMassDisappearance(workload)) return 'is part of a mass disappearance';
    const mayBeOutage = this.#world.node.workloads.some(
      (other) => other !== workload && other.job.port === workload.job.port,
    );
    const graceMs = Math.min(settings.graceMs, mayBeOutage ? OUTAGE_GRACE_MS : Infinity);
    return time.now - (this.#unwantedSince.get(workload) ?? time.now) < graceMs ? 'is within its grace' : undefined;
  }

  #touching(program: Program, workload: Workload, what: string): void {
    this.changes++;
    this.observe();
    this.#world.reach('step', what);
    const protection = this.#protection(program, workload);
    if (protection) this.fail(`touched the ${what} of ${workload.id}, which ${protection}`);
    if (this.#world.time.now - program.authority.at > FRESH_MS)
      this.fail(`touched the ${what} of ${workload.id} on an old look`);
  }

  signalling(program: Program, workload: Workload, task: Task, signal: string | undefined): void {
    this.#touching(program, workload, signal === 'SIGKILL' ? 'task, by force' : 'task');
    const sinceMs = this.#world.time.now - (task.signalledAt ?? Infinity);
    const isPod = this.#world.scheduler.name === 'kubernetes';
    const periodLeftMs = isPod ? podPeriodLeftMs(this.#world, workload) : Infinity;
    const isEarly = isPod ? sinceMs < LEAST_STOP_MS || periodLeftMs > 0 : sinceMs < KILL_TIMEOUT_MS;
    if (signal === 'SIGKILL' && isEarly) this.fail(`killed a task of ${workload.id} before its timeout`);
    const mounted = this.#world.node.workloads.find((one) => one.published && one.startedAt < program.authority.at);
    if (workload.job.plugin && mounted) this.fail(`stopped the plugin while ${mounted.id} had a volume mounted`);
    // The kubelet lets a sidecar wait for its turn only until the pod's period is over.
    const mustWait = task.name === 'sidecar' && periodLeftMs > 0;
    if (mustWait && workload.tasks[0].container?.running && this.known.has(workload)) {
      this.fail(`signalled the sidecar of ${workload.id} before its leader had ended`);
    }
  }

  startingHook(program: Program, workload: Workload): void {
    this.#touching(program, workload, 'preStop hook');
  }

  deregistering(program: Program, workload: Workload): void {
    this.#touching(program, workload, 'service');
    if (workload.foreign) this.fail(`deregistered a service of ${workload.id}, which is another's`);
  }

  removing(program: Program, workload: Workload, what: string): void {
    this.#touching(program, workload, what);
    if (workload.running) this.fail(`removed the ${what} of ${workload.id} while it was running`);
    if (what === 'lease' && workload.hasRules) this.fail(`freed the lease of ${workload.id} before its rules`);
  }

  unpublish(program: Program, workload: Workload, told: boolean): void {
    if (!workload.published) return;
    workload.published = false;
    this.removing(program, workload, told ? 'volume' : 'volume, without its plugin');
    if (!told && !this.approved.has(workload))
      this.fail(`unmounted the volume of ${workload.id} without its plugin or an approval`);
  }

  unstage(program: Program, volume: string, told: boolean): void {
    const { node, servers } = this.#world;
    if (!node.staged.delete(volume)) return;
    this.changes++;
    this.#world.reach('step', 'staging mount');
    // What is placed after the server was asked, no node agent can know of.
    const users = node.workloads.filter((one) => one.job.volume === volume && one.placedAt < program.authority.at);
    const asking = (one: Workload) => !one.hasRun && servers.of(one)?.desired === 'run';
    const user = users.find((one) => (one.published && one.startedAt < program.authority.at) || asking(one));
    if (user) this.fail(`unstaged ${volume}, which ${user.id} uses or has asked for`);
    if (!told && !users.some((one) => this.approved.has(one)))
      this.fail(`unstaged ${volume} without its plugin or an approval`);
  }

  removingCgroup(): void {
    this.changes++;
    this.#world.reach('step', 'cgroup');
  }

  deleting(program: Program, workload: Workload): void {
    const { node, servers } = this.#world;
    this.removing(program, workload, 'directory');
    if (workload.hasSecrets) this.fail(`deleted the directory of ${workload.id} across a mount`);
    if (this.#mustHold.get(workload) === LOST && !this.approved.has(workload))
      this.fail(`deleted the directory of ${workload.id}, which is ${LOST}`);
    if (this.fleet.brakes(program, workload))
      this.fail(`deleted the directory of ${workload.id} under the fleet brake`);
    if (servers.of(workload)) this.fail(`deleted the directory of ${workload.id}, which the server knows`);
    const heir = node.workloads.find(
      (one) => one.previous === workload && one.running && servers.of(one)?.desired === 'run' && !one.ended,
    );
    if (heir) this.fail(`deleted the directory of ${workload.id}, the predecessor of ${heir.id}`);
  }

  endingIdleHelper(program: Program, workload: Workload, { name, container }: Task): void {
    this.changes++;
    this.#world.reach('step', 'idle helper');
    const wasRunning = container?.running && container.startedAt! < program.authority.at;
    if (name !== 'init' || wasRunning)
      this.fail(`ended the logmon of task ${name} of ${workload.id}, which is not idle`);
    if (!program.authority.lookedUp.has(workload.id))
      this.fail(`ended a logmon of ${workload.id}, which was not looked up`);
  }

  freeing(program: Program, address: string, what: string): void {
    this.changes++;
    const { node, ipamLock } = this.#world;
    this.#world.reach('step', what);
    const user = node.workloads.find((workload) => workload.interface === address);
    if (user) this.fail(`removed the ${what} of ${address}, which ${user.id} holds`);
    if (!ipamLock.held) this.fail(`removed the ${what} of ${address} without host-local's lock`);
    if (this.paused) this.fail(`removed the ${what} of ${address} while paused`);
    if (program.audited.size === 0) this.fail(`removed the ${what} of ${address} with no audit record`);
  }
}
