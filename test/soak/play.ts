// The order of the soak's events. The node's events and the machines' deaths go on side by side.
import { sleep } from '../lab/wait.ts';
import { type Churn, type Job, JOBS } from './churn.ts';
import type { Cluster } from './cluster.ts';
import type { Controllers } from './controllers.ts';

type Event = [name: string, happen: () => Promise<unknown>, job?: Job];

const MOVABLE = JOBS.filter(({ steady }) => !steady);
/** The pauses after an event, for each minute of the run. */
const PAUSE_MS = { node: 300, machines: 1500 };
const MOST_FAILURES = 3;

export const say = (text: string) => console.log(`${new Date().toISOString()} ${text}`);

/** The client never restarts during an election, because Nomad itself may then fail the allocations that it restores. */
function nodeRound(round: number, churn: Churn, cluster: Cluster): Event[] {
  const job = (n: number) => MOVABLE[(round + n) % MOVABLE.length];
  const [killed, stopped] = [() => cluster.changeLeader('KILL'), () => cluster.changeLeader('INT')];
  return [
    ['failed restore, and leader killed', () => churn.failRestore(job(0), killed), job(0)],
    ['orphan', () => churn.orphan()],
    ['update, and leader stopped', () => churn.update(job(1)).then(stopped), job(1)],
    ['failed restore', () => churn.failRestore(job(2)), job(2)],
    ['stop and start', () => churn.stopAndStart(job(3)), job(3)],
    round % 3 === 0 ? ['Docker restart', () => churn.restartDocker()] : ['client restart', () => churn.restartClient()],
  ];
}

const machinesRound = (cluster: Cluster, controllers: Controllers): Event[] => [
  ['machine lost, and controller frozen', () => cluster.loseMachine(() => controllers.freezeLeader())],
  ['machine lost, and controller killed', () => cluster.loseMachine(() => controllers.killLeader())],
  ['machine lost', () => cluster.loseMachine(() => Promise.resolve())],
];

/** Plays for that long, and at least one round. An event that fails is a complaint, and the run goes on. */
export async function play(minutes: number, churn: Churn, cluster: Cluster, controllers: Controllers) {
  const endAt = Date.now() + minutes * 60_000;
  const played: Record<string, number> = {};
  const failures: string[] = [];
  const goesOn = (round: number) => failures.length < MOST_FAILURES && (round === 0 || Date.now() < endAt);

  async function rounds(eventsOf: (round: number) => Event[], pauseMs: number): Promise<void> {
    for (let round = 0; goesOn(round); round++) {
      for (const [name, happen, job] of eventsOf(round)) {
        if (!goesOn(round)) return;
        say(job ? `${name} (${job.name})` : name);
        try {
          await happen();
          played[name] = (played[name] ?? 0) + 1;
        } catch (error) {
          failures.push(`${name}: ${String(error)}`);
          say(`FAILED: ${failures.at(-1)}`);
        }
        await sleep(Math.max(0, Math.min(pauseMs * Math.min(minutes, 90), endAt - Date.now())));
      }
    }
  }

  await Promise.all([
    rounds((round) => nodeRound(round, churn, cluster), PAUSE_MS.node),
    rounds(() => machinesRound(cluster, controllers), PAUSE_MS.machines),
  ]);
  return { played, failures };
}
