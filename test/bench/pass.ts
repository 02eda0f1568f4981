// One pass over wanted allocations, steady and after a change, beside the raw reads alone.
import { randomBytes } from 'node:crypto';
import { Agent, scan } from '../lab/allocgc.ts';
import { PROJECT } from '../lab/lab-host.ts';
import { inLab, type Lab } from '../lab/lab.ts';
import { rounded, usageOf } from '../lab/usage.ts';
import { makeNetworks } from './networks.ts';
import { copyOf, type Originals, recordOriginals, STAND_IN, startStandIn, timePasses } from './stand-in.ts';

/** Passes and rounds of raw reads are 2 s apart. */
const ROUNDS = 10;
const INSIDE = `${PROJECT}test/bench/inside`;
const CHANGE_A_RULE = 'iptables -A OUTPUT; while sleep 1; do iptables -R OUTPUT 1 -m comment --comment $((++n)); done';

/** A host with so many wanted allocations, and the path of their list on the stand-in. */
export async function busyNode(lab: Lab, real: Originals, allocations: number) {
  const host = await lab.host();
  const dataDir = (host.env.ALLOCGC_NOMAD_DATA_DIR = host.file('nomad'));
  host.write(`${dataDir}/client/client-id`, real.node.ID);
  const copies = (await makeNetworks(host, allocations)).map(({ id, port }) => {
    const ids = real.containers.map(({ Id }) => [Id, randomBytes(32).toString('hex')]);
    const changes = { [real.dataDir]: dataDir, [real.id]: id, ':8080': `:${port}`, ...Object.fromEntries(ids) };
    return { id, ...copyOf({ record: real.record, containers: real.containers }, changes) };
  });
  const input = copies.map(({ id, containers }) => `${id} ${containers.map(({ Id }) => Id).join(' ')}\n`).join('');
  await host.run(['bash', `${INSIDE}/inhabit`, `${dataDir}/alloc`], { input });
  const list = `/v1/node/${real.node.ID}/allocations`;
  const replies = {
    '/.well-known/jwks.json': { body: { keys: [{ kid: 'bench' }] } },
    '/v1/agent/members': { body: real.members },
    [`/v1/node/${real.node.ID}`]: { body: real.node },
    [list]: { body: copies.map(({ record }) => record) },
    '/info': { body: {} },
    '/containers/json': { body: copies.flatMap(({ containers }) => containers) },
  };
  await startStandIn(host, replies, '/run/docker.sock');
  const { leaks, stderr } = await scan(host);
  if (leaks.length > 0 || !stderr.includes(`${allocations} wanted`)) throw new Error(`not all are wanted: ${stderr}`);
  return { host, list };
}

const measure = (real: Originals, allocations: number) =>
  inLab(async (lab) => {
    const { host, list } = await busyNode(lab, real, allocations);
    const rounds = await host.run(['node', `${INSIDE}/raw-reads.js`, STAND_IN + list, String(3 + ROUNDS)]);
    const rawMs = (JSON.parse(rounds) as number[]).slice(3).reduce((sum, ms) => sum + ms) / ROUNDS;
    const agent = await Agent.start(host, ['--mode', 'enforce', '--interval', '2s']);
    const { ms, requests, kB } = await timePasses(agent, 2 * ROUNDS);

    if (!(await host.fetch(`${STAND_IN}/vary`))) throw new Error('the stand-in does not vary its replies');
    await host.start('changes', ['bash', '-ec', CHANGE_A_RULE]);
    const changed = await timePasses(agent, 2 * ROUNDS);
    const residentMB = Math.round(usageOf(agent.daemon).residentMB);
    if (!/--comment "?\d\d/.test(await host.run(['iptables', '-S', 'OUTPUT']))) throw new Error('no rule has changed');
    return {
      allocations,
      rawMs: Math.round(rawMs),
      steadyMs: ms,
      steadyRatio: rounded(ms / rawMs),
      changedMs: changed.ms,
      changedRatio: rounded(changed.ms / rawMs),
      requests,
      kB,
      residentMB,
    };
  });

export async function pass(): Promise<void> {
  const real = await recordOriginals();
  const rows = [await measure(real, 1000)];
  console.log(
    `means of about ${ROUNDS}; ratio: a pass over the raw reads (aim: 2); requests and kB: from Nomad, in one pass`,
  );
  console.table(rows);
}
