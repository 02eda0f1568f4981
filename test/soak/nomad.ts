// Real jobs come, go and break beside an agent in enforce mode.
import { Agent, audit, scan } from '../lab/allocgc.ts';
import { PROJECT } from '../lab/lab-host.ts';
import type { Lab } from '../lab/lab.ts';
import { median, rounded, usageOf } from '../lab/usage.ts';
import { sleep, until } from '../lab/wait.ts';
import { dataLost, harmDone, leftBehind, livesOf, requestsLost, type Sighting } from './checks.ts';
import { Churn, JOBS } from './churn.ts';

const MOST_GROWTH = 0.1;

/** Rounds of every event, each on the next job in turn. Every other round ends in a restart of Docker. */
async function play(churn: Churn, endAt: number): Promise<Record<string, number>> {
  const played: Record<string, number> = {};
  const movable = JOBS.filter(({ steady }) => !steady);
  const round = Object.entries(churn.events);
  const events = [...round, ['Docker restart', () => churn.restartDocker()] as const, ...round, round[1]];
  for (let n = 0, turn = 0; Date.now() < endAt; n++, turn += n % events.length === 0 ? 2 : 1) {
    const [[name, event], job] = [events[n % events.length], movable[turn % movable.length]];
    console.log(`${new Date().toISOString()} ${name}${name.endsWith(' restart') ? '' : ` of ${job.name}`}`);
    await event(job);
    played[name] = (played[name] ?? 0) + 1;
    await sleep(4000);
  }
  return played;
}

/** The medians of the second and the last sixth of the run. The first is the warm-up. */
function growthOf(samples: ReturnType<typeof usageOf>[]) {
  const sixth = Math.floor(samples.length / 6);
  return (['residentMB', 'descriptors'] as const).map((what) => {
    const [warm, last] = [samples.slice(sixth, 2 * sixth), samples.slice(-sixth)].map((some) =>
      median(some.map((one) => one[what])),
    );
    return {
      what,
      warm: rounded(warm),
      last: rounded(last),
      most: rounded(Math.max(...samples.map((one) => one[what]))),
    };
  });
}

export async function soakNomad(lab: Lab, minutes: number): Promise<string[]> {
  // Only 1.5.0 leaves a failed allocation's container running, so that there is one to stop.
  const { host, nomad, dockerd } = await lab.node({ version: '1.5.0' });
  const agent = await Agent.start(host, ['--mode', 'enforce', '--grace', '5s', '--interval', '2s']);
  const churn = new Churn(nomad, dockerd);
  await churn.begin();
  const ports = JOBS.map(({ port }) => String(port));
  const witness = await host.start('witness', ['node', `${PROJECT}test/soak/witness.js`, nomad.nodeId, ...ports]);
  const samples: ReturnType<typeof usageOf>[] = [];
  const sampling = setInterval(() => samples.push(usageOf(agent.daemon)), 1000);
  const played = await play(churn, Date.now() + minutes * 60_000).finally(() => clearInterval(sampling));

  await witness.stop('TERM');
  const sightings: Sighting[] = witness
    .log()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const lives = livesOf(sightings);
  const lastLook = Math.max(...lives.map(({ to }) => to));
  const ended = lives.filter(({ to }) => to < lastLook);
  // Nomad keeps an ended allocation's own mounts on purpose, until it forgets it.
  await nomad.forget(...ended.map(({ id }) => id));
  const isClean = async () => (await scan(host)).status === 0 && (await leftBehind(host, ended)).length === 0;
  const stillThere = await until('nothing is left', isClean).then(
    () => [],
    () => ['a leak is left'],
  );

  const records = audit(host);
  const growth = growthOf(samples);
  const requests = sightings.filter(({ port }) => port).length;
  const collected = new Set(records.map(({ owner }) => owner.id)).size;
  const passes = await agent.metric('reconcile_duration_seconds_count');
  console.table({ ...played, allocations: lives.length, requests, passes, collected, steps: records.length });
  console.table(growth);
  return [
    ...['stop', 'rules', 'lease', 'unpublish']
      .filter((step) => !records.some((one) => one.step === step))
      .map((step) => `no leak needed the step ${step}, so the run shows too little`),
    ...harmDone(records, lives),
    ...requestsLost(sightings, churn.outages),
    ...dataLost(churn.volumes, lives, sightings),
    ...stillThere,
    ...(await leftBehind(host, ended)),
    ...growth.filter(({ warm, last }) => last >= warm * (1 + MOST_GROWTH)).map(({ what }) => `${what} grew by a tenth`),
  ];
}
