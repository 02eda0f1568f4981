// Real jobs, servers and machines come, go and break beside an agent and two controllers in enforce mode.
import { appendFileSync } from 'node:fs';
import { Agent, audit } from '../lab/allocgc.ts';
import { type Daemon, PROJECT } from '../lab/lab-host.ts';
import type { Lab } from '../lab/lab.ts';
import { sleep, until } from '../lab/wait.ts';
import { dataLost, harmDone, livesOf, partsLost, requestsLost, type Sighting, type Step } from './checks.ts';
import { Churn, JOBS } from './churn.ts';
import { addressOf, Cluster } from './cluster.ts';
import { Controllers } from './controllers.ts';
import { actedTogether, changesOf, reportAstray, stepsOf, termsOf } from './fleet-checks.ts';
import { growthOf, type Sample, sampleOf } from './growth.ts';
import { leftBehind } from './leftovers.ts';
import { play, say } from './play.ts';

const FLAGS = '--reporter nomad --mode enforce --grace 5s --interval 10s --heartbeat 30s'.split(' ');
/** A shorter run is all warm-up. */
const MINUTES_FOR_GROWTH = 30;

interface Stage {
  cluster: Cluster;
  churn: Churn;
  controllers: Controllers;
  agent: Agent;
  witness: Daemon;
}

async function setUp(lab: Lab): Promise<Stage> {
  say('starting the cluster');
  const cluster = await Cluster.start(lab);
  const { nomad, consul } = cluster;
  const { host } = nomad;
  host.env.NOMAD_ADDR = `http://${host.ip}:5646`;
  say(`starting allocgc and the jobs; the logs grow in ${host.dir}, and the witness's is witness.log`);
  const [churn, controllers] = [new Churn(cluster), new Controllers(cluster)];
  const agent = await Agent.start(host, FLAGS, { env: { CONSUL_HTTP_ADDR: consul.address } });
  await Promise.all([churn.begin(), controllers.begin()]);
  const args = [nomad.nodeId, nomad.serverHosts.map(addressOf).join(), ...JOBS.map(({ port }) => String(port))];
  const witness = await host.start('witness', ['node', `${PROJECT}test/soak/witness.js`, ...args]);
  return { cluster, churn, controllers, agent, witness };
}

/** The last line may be half written. */
const sightingsOf = (witness: Daemon): Sighting[] =>
  witness
    .log()
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** Samples the agent and the lasting controller until the returned function is called, which gives the samples. */
function sample({ agent, controllers, cluster }: Stage): () => Sample[][] {
  const { host } = cluster.nomad;
  const samples: Sample[][] = [[], []];
  const sampling = setInterval(() => {
    const now = [agent, controllers.lasting].map(({ daemon }) => sampleOf(daemon));
    now.forEach((one, i) => one && samples[i].push(one));
    appendFileSync(host.file('usage.log'), `${JSON.stringify({ agent: now[0], controller: now[1] })}\n`);
  }, 5000);
  const telling = setInterval(() => {
    const [ofAgent, ofController] = samples.map((some) => Math.round(some.at(-1)?.residentMB ?? 0));
    const steps = [audit(host).length, controllers.records().flatMap(stepsOf).length];
    say(`so far: the agent ${steps[0]} steps, ${ofAgent} MB; the controllers ${steps[1]} steps, ${ofController} MB`);
  }, 120_000);
  return () => ([sampling, telling].forEach(clearInterval), samples);
}

/** Waits until all jobs serve and all else has gone, and returns what has not. */
async function settle({ cluster, churn, witness }: Stage): Promise<string[]> {
  let left: string[] = [];
  const isClean = async () => {
    await sleep(5000);
    // Nomad keeps an ended allocation's own mounts on purpose, until it forgets it.
    await cluster.collectGarbage();
    const sightings = sightingsOf(witness);
    const lives = livesOf(sightings);
    const lastLook = Math.max(...lives.map(({ to }) => to));
    const ended = lives.filter(({ to }) => to < lastLook);
    const phases = Object.entries(sightings.findLast(({ report }) => report)?.report?.phases ?? {});
    const open = phases.filter(([, phase]) => phase !== 'Collected').map(([id, phase]) => `${id} is still ${phase}`);
    left = [...(await leftBehind(cluster, ended)), ...open];
    if (left.length > 0) say(`waiting, because ${left[0]}`);
    return left.length === 0;
  };
  try {
    for (const job of JOBS) await churn.serving(job);
    await until('nothing is left', isClean, 120);
    return [];
  } catch (error) {
    return [String(error), ...left];
  }
}

/** What the run has shown. It shows too little if any of these is 0. */
function evidenceOf(ofAgent: Step[], ofControllers: Step[], sightings: Sighting[]): Record<string, number> {
  const steps = (name: string, kind?: string) =>
    ofAgent.filter(({ step, resources }) => step === name && resources.some((one) => !kind || one.kind === kind))
      .length;
  const looks = (name: string) =>
    sightings.filter(({ part, counts = {} }) => part === name && Object.values(counts).some(Boolean)).length;
  const parts = ['leases', 'iptables rules', 'nftables rules', 'Consul services', 'catalog entries', 'Nomad services'];
  return {
    'steps that stop a task': steps('stop'),
    'steps on iptables': steps('rules', 'iptables'),
    'steps on nftables': steps('rules', 'nftables'),
    'steps on a lease': steps('lease'),
    'steps on a volume': steps('unpublish'),
    'steps on Consul': steps('deregister'),
    'steps of a controller': ofControllers.length,
    "changes of the servers' leader": changesOf(sightings, 'leader'),
    'changes of the leading controller': changesOf(sightings, 'holder'),
    requests: sightings.filter(({ port }) => port).length,
    ...Object.fromEntries(parts.map((part) => [`looks at ${part}`, looks(part)])),
  };
}

export async function soakNomad(lab: Lab, minutes: number): Promise<string[]> {
  const stage = await setUp(lab);
  const { cluster, churn, controllers, agent, witness } = stage;
  const endSampling = sample(stage);
  const { played, failures } = await play(minutes, churn, cluster, controllers);
  const [ofAgent, ofController] = endSampling();
  say('the events are over');
  const left = await settle(stage);

  const daemons = [agent.daemon, controllers.lasting.daemon, witness];
  const exited = daemons.filter((one) => !sampleOf(one)).map(({ name }) => `${name} has exited`);
  const [records, replicas] = [audit(cluster.nomad.host), controllers.records()];
  // The report of the last step needs a moment to reach the store and the witness.
  await sleep(10_000);
  const sightings = sightingsOf(witness);
  const lives = livesOf(sightings);
  const deletions = replicas.flatMap(stepsOf);
  const evidence = evidenceOf(records, deletions, sightings);
  // A standby has fewer connections than a leader, so only the times as the leader are compared.
  const terms = termsOf(replicas[0]);
  const leading = ofController.filter(({ at }) => terms.some(({ from, to }) => from <= at && at <= to));
  const growth = [...growthOf('agent', ofAgent), ...growthOf('controller', leading)];
  const owners = new Set(records.map(({ owner }) => owner.id)).size;
  console.table({ ...played, allocations: lives.length, steps: records.length, owners, ...evidence });
  console.table(growth);
  if (minutes < MINUTES_FOR_GROWTH) say(`growth counts only in a run of ${MINUTES_FOR_GROWTH} min or more`);
  return [
    ...failures,
    ...exited,
    ...Object.keys(evidence).flatMap((what) => (evidence[what] ? [] : [`the run shows too little: no ${what}`])),
    ...harmDone([...records, ...deletions], lives),
    ...partsLost(sightings, lives, churn.broken, churn.outages),
    ...requestsLost(sightings, churn.outages),
    ...dataLost(churn.volumes, lives, sightings),
    ...actedTogether(replicas, sightings),
    ...reportAstray(sightings, records, lives),
    ...left,
    ...growth
      .filter(({ grew }) => grew && minutes >= MINUTES_FOR_GROWTH)
      .map(({ who, what }) => `the ${who}'s ${what} grew by a tenth`),
  ];
}
