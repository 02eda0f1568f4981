import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { ledgerIn } from '../../../pkg/fleet/nomad/stored-ledger.ts';
import type { Store } from '../../../pkg/fleet/store.ts';
import type { NodeCommand, SwitchName } from '../../../pkg/model/fleet.ts';
import type { Leak } from '../../../pkg/report/objects.ts';
import { EPOCH } from '../servers.ts';
import type { Cluster } from './cluster.ts';
import { CONTROLLER, LEADER, type Replica } from './replica.ts';

/** Nodes that only report. With those that have allocations, they are too few for the brake's tenth to matter. */
const OTHER_NODES = ['d', 'e', 'f', 'g', 'h'];
const WINDOW_MS = 10 * 60_000;
/** An agent's report may lag by a pass. */
const LAG_MS = 35_000;

const mayLoseReply = (error: Error) => (error.message === 'socket hang up' ? undefined : Promise.reject(error));

/** The fleet's pause and brake and the agents' reports, as operators change them and as the oracle knows them. */
export class ClusterFleet {
  readonly approvedPastBrake = new Set<string>();
  /** The switches that were turned on since the fleet was last resumed. */
  readonly #on = new Set<SwitchName>();
  #resumedAt = -Infinity;
  /** When a running allocation last turned Forgotten on each node. */
  readonly #forgottenAt = new Map<string, number>();
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get isBraked(): boolean {
    return this.#on.has('brake');
  }

  async pause(): Promise<void> {
    this.#on.add('pause');
    await this.#set('pause', true);
  }

  async resume(): Promise<void> {
    this.#on.clear();
    this.#resumedAt = this.#cluster.time.now;
    for (const name of ['brake', 'pause'] as const) await this.#set(name, false);
  }

  forgetOn(count: number): void {
    const cluster = this.#cluster;
    for (const node of OTHER_NODES.slice(0, count)) {
      cluster.servers.state.nodes.set(node, 'ready');
      const agent = cluster.agentOn(node);
      // An agent reads the store before its first pass.
      cluster.time.after(1000, () => {
        agent.forgets(`on ${node} at ${cluster.time.now}`);
        this.#forgottenAt.set(node, cluster.time.now);
      });
    }
  }

  /** An operator's command for one of the controller's own leaks. A hold protects once the report shows it. */
  async send(action: 'approve' | 'hold', choose: (leaks: readonly Leak[]) => Leak | undefined): Promise<void> {
    const { store, approved, held, variables } = this.#cluster;
    const node = (await store.readNodes()).find(({ key }) => key === CONTROLLER);
    const leak = node && choose(node.leaks);
    if (!node || !leak) return;
    const { owner } = leak.spec;
    const { reason: verdict, releases = [], firstSeen } = leak.status;
    if (action === 'approve') approved.add(owner.id);
    if (action === 'approve' && releases.includes('FleetBrake')) this.approvedPastBrake.add(owner.id);
    if (action === 'hold') {
      variables.onWrite = ({ path, items }) => {
        if (path !== PATHS.reports + CONTROLLER) return;
        for (const { spec, status } of JSON.parse(items.leaks)) if (status.hold) held.add(spec.owner.id);
      };
    }
    const shown = { verdict, releases, firstSeen };
    const command: NodeCommand = action === 'hold' ? { action, owner } : { action, owner, shown };
    await store.send(node, [command], { by: 'ana' }).catch(mayLoseReply);
  }

  /** Why the fleet's state forbids this deletion, if it does. The controller must take any allocation to be running. */
  stopOf(replica: Replica, owner: string, what: string): string | undefined {
    if (this.#isInForce('pause', replica)) return 'is under the fleet pause';
    const isBraked = this.#isInForce('brake', replica) && what !== 'claim' && !this.approvedPastBrake.has(owner);
    return isBraked ? 'is under the fleet brake' : undefined;
  }

  /** The same store, which tells the oracle what a replica reads of the switches, engages, and forgets. */
  watched(store: Store, replica: Replica): Store {
    return {
      ...store,
      during: (term) => this.watched(store.during(term), replica),
      followControl: (following) => (replica.control = store.followControl(following)),
      setSwitch: (name, to) => {
        if (name !== 'brake' || !to.isOn) this.#cluster.fail(`${replica.identity} set the fleet's ${name}`);
        if (this.#affected(-Infinity, WINDOW_MS + LAG_MS) <= 3) this.#cluster.fail('engaged the brake for no reason');
        return store.setSwitch(name, to).finally(() => this.#noteBrake());
      },
      forget: async (node) => {
        const hadReport = this.#hasReport(node.key);
        const result = await store.forget(node);
        if (hadReport) this.#forgot(node.key);
        return result;
      },
    };
  }

  /** Once the faults have stopped, the brake must be on if it is due. Then the operator resumes the fleet. */
  async settle(): Promise<void> {
    const cluster = this.#cluster;
    const isDue = () => this.#affected(this.#resumedAt + LAG_MS, WINDOW_MS - LAG_MS) > 3;
    if (isDue()) await cluster.time.run(3 * 60_000, () => this.isBraked);
    await this.#noteBrake();
    if (isDue() && !this.isBraked) cluster.fail('did not engage the fleet brake');
    // An agent that has not yet read an earlier resume takes in this one too.
    await this.resume();
    await cluster.time.run(LAG_MS);
    if ((await cluster.store.readControl()).brake?.isOn) cluster.fail('engaged the brake again for the same leaks');
  }

  unforgotten(): string | undefined {
    const { agents, servers } = this.#cluster;
    const gone = [...agents].find(
      ([node, agent]) => !agent.isRunning && !servers.state.nodes.has(node) && this.#hasReport(agent.key),
    );
    return gone && `the report of ${gone[0]}, which is gone, is still there`;
  }

  #hasReport(key: string): boolean {
    const { api, variables } = this.#cluster;
    return api.objects.has(`nodereports/${key}`) || variables.get(PATHS.reports + key) !== undefined;
  }

  #forgot(key: string): void {
    const cluster = this.#cluster;
    const node = cluster.nodeWith(key);
    if (node === undefined) return;
    cluster.reached.add('step: report of a node that is gone');
    if (cluster.servers.state.nodes.has(node)) cluster.fail(`deleted the report of ${node}, which the servers know`);
    if (cluster.agentOn(node).isRunning) cluster.fail(`deleted the report of ${node}, whose agent runs`);
    cluster.agents.delete(node);
  }

  #affected(since: number, withinMs: number): number {
    const { now } = this.#cluster.time;
    return [...this.#forgottenAt.values()].filter((at) => at > since && now - at <= withinMs).length;
  }

  async #noteBrake(): Promise<void> {
    const cluster = this.#cluster;
    if (!(await cluster.store.readControl()).brake?.isOn) return;
    cluster.reached.add('step: fleet brake');
    this.#on.add('brake');
  }

  #isInForce(name: SwitchName, replica: Replica): boolean {
    const hasRead = this.#on.has(name) && replica.control?.()?.[name]?.isOn === true;
    return hasRead || (this.#on.has(name) && this.#isStored(name));
  }

  /** Whether the ledger that the next leader would inherit has a setting from after the last resume. */
  #isStored(name: SwitchName): boolean {
    const { api, variables } = this.#cluster;
    const [items, report] = [variables.get(LEADER)?.items, api.objects.get(`nodereports/${CONTROLLER}`)];
    const setting = JSON.parse(items ? ledgerIn(items, LEADER) : (report?.status?.ledger ?? '{}')).fleet?.[name];
    return setting?.isOn === true && Date.parse(setting.at) > EPOCH + this.#resumedAt;
  }

  async #set(name: SwitchName, isOn: boolean): Promise<void> {
    const { store, time } = this.#cluster;
    await store.setSwitch(name, { isOn, by: 'ana', at: new Date(EPOCH + time.now).toISOString() }).catch(mayLoseReply);
  }
}
