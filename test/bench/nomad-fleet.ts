// What 1,000 agents ask of a real Nomad server while nothing changes, and how long an operator's commands take.
import { PATHS } from '../../pkg/fleet/nomad/paths.ts';
import { policyFor, type Role } from '../../pkg/fleet/nomad/policies.ts';
import { allocgc } from '../lab/allocgc.ts';
import { PROJECT, type RunOptions, script, succeeded } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import type { Nomad } from '../lab/nomad.ts';
import { median, rounded, secondsFor } from '../lab/usage.ts';
import { sleep, until } from '../lab/wait.ts';
import type { Tally } from './inside/nomad-reporters.ts';

const NODES = 1000;
const HEARTBEAT_S = 75;
/** A heartbeat waits for the next pass, so this is long enough for one from every agent. */
const QUIET_S = 95;
const RUNS = 3;
const TALLY_PORT = 9800;

const tallyOf = async ({ host }: Nomad): Promise<Tally> =>
  JSON.parse(await host.run(['curl', '-sf', `http://127.0.0.1:${TALLY_PORT}`]));
const command = async ({ host }: Nomad, args: string[], as: RunOptions) =>
  succeeded(args, await allocgc(host, args, as));

async function quiet(nomad: Nomad) {
  const count = async () => {
    const [tally, { stats }] = await Promise.all([tallyOf(nomad), nomad.api('GET', '/v1/agent/self')]);
    return { ...tally, raftEntries: Number(stats.raft.last_log_index), seconds: performance.now() / 1000 };
  };
  const before = await count();
  await sleep(QUIET_S * 1000);
  const after = await count();
  const grown = (what: Exclude<keyof typeof after, 'pause'>) => after[what] - before[what];
  return {
    heartbeats: grown('heartbeats'),
    otherWrites: grown('otherWrites'),
    raftEntries: grown('raftEntries'),
    requestsPerSecond: rounded(grown('requests') / grown('seconds')),
  };
}

async function reads(nomad: Nomad, operator: RunOptions) {
  const readers = {
    'a list and raw GETs': () => nomad.host.run(['node', `${PROJECT}test/bench/inside/raw-variables.js`], operator),
    'allocgc get --fleet': () => allLeaksAreShown(nomad, operator),
    'allocgc nodes': () => command(nomad, ['nodes'], operator),
  };
  const times = Object.keys(readers).map((): number[] => []);
  for (let run = 0; run < RUNS; run++)
    for (const [n, read] of Object.values(readers).entries()) times[n].push(await secondsFor(read));
  return Object.keys(readers).map((by, n) => ({
    by,
    medianS: rounded(median(times[n]), 2),
    slowestS: rounded(Math.max(...times[n]), 2),
  }));
}

async function allLeaksAreShown({ host }: Nomad, operator: RunOptions): Promise<true> {
  const { stdout, stderr } = await allocgc(host, ['get', '--fleet'], operator);
  const shown = stdout.split('\n').filter((line) => /node-\d+.*Confirmed/.test(line)).length;
  if (shown !== NODES) throw new Error(`get --fleet shows ${shown} confirmed leaks: ${stderr}${stdout.slice(0, 500)}`);
  return true;
}

async function pause(nomad: Nomad, operator: RunOptions) {
  let printed = '';
  const commandS = await secondsFor(async () => {
    const { stdout, stderr } = await allocgc(nomad.host, ['pause', '--fleet'], operator);
    printed = stdout + stderr;
  });
  console.log(printed.trim().slice(0, 500));
  const writtenAt = (await nomad.api('GET', `/v1/var/${PATHS.control}`)).ModifyTime / 1e6;
  await until('all are paused', async () => (await tallyOf(nomad)).pause.stored.length === NODES, 30);
  console.log(`the command took ${rounded(commandS)} s`);
  return Object.entries((await tallyOf(nomad)).pause).map(([agentsHave, times]) => {
    const seconds = times.map((at) => (at - writtenAt) / 1000);
    return { agentsHave, halfS: rounded(median(seconds), 2), allS: rounded(Math.max(...seconds), 2) };
  });
}

export const nomadFleet = (): Promise<void> =>
  inLab(async (lab) => {
    // All agents have one address here, and Nomad allows 100 connections for each.
    const limits = { http_max_conns_per_client: 0 };
    // There is no TLS, because one process would have to make the handshakes of 1,000 machines.
    const nomad = await lab.otherCluster({ serverBlocks: { limits, acl: { enabled: true } } });
    nomad.token = (await until('ACLs', () => nomad.api('POST', '/v1/acl/bootstrap'))).SecretID;
    const as = async (role: Role): Promise<RunOptions> => ({
      env: { NOMAD_TOKEN: await nomad.tokenFor(role, policyFor(role, 'default')) },
    });
    const operator = await as('operator');
    const program = script('test/bench/inside/nomad-reporters.ts', NODES, HEARTBEAT_S, TALLY_PORT);
    const agents = await nomad.host.start('agents', program, await as('agent'));
    await until('all have started', () => tallyOf(nomad), 180);
    await until('all have reported', () => allLeaksAreShown(nomad, operator));
    // On a busy machine, the start of all agents at once may time out and be tried again.
    const atStart = agents.log().length;

    console.log(`${QUIET_S} s in which nothing changes, at a heartbeat of ${HEARTBEAT_S} s (reach: no other writes)`);
    console.table([await quiet(nomad)]);
    console.log(`reading the whole fleet ${RUNS} times, with the program's start (reach: get --fleet in 3 s)`);
    console.table(await reads(nomad, operator));
    console.log('from the write of pause --fleet until the agents have it (reach: all have read it in 2 s)');
    console.table(await pause(nomad, operator));
    const trouble = agents.log().slice(atStart);
    if (trouble) throw new Error(`the agents had trouble: ${trouble.slice(0, 1000)}`);
  });
