// Synthetic allocations are copies of one real one, served by a stand-in: real ones take 44 MB each.
import type { Agent } from '../lab/allocgc.ts';
import { type LabHost, PROJECT } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { sleep, until } from '../lab/wait.ts';

export const STAND_IN = 'http://127.0.0.1:4646';

/** What a real Nomad and Docker say of one web allocation with a service. */
export const recordOriginals = () =>
  inLab(async (lab) => {
    const { host, nomad } = await lab.node();
    const Services = [{ Name: 'web', Provider: 'nomad', PortLabel: 'http' }];
    const id = await nomad.runWeb('web', 8080, { others: [], group: { Services } });
    const docker = ['curl', '-s', '--unix-socket', '/run/docker.sock', 'http://docker/containers/json?all=1'];
    return {
      id,
      dataDir: nomad.dataDir,
      keys: await nomad.api('GET', '/.well-known/jwks.json'),
      members: await nomad.api('GET', '/v1/agent/members'),
      node: await nomad.api('GET', `/v1/node/${nomad.nodeId}`),
      record: (await nomad.api('GET', `/v1/node/${nomad.nodeId}/allocations`))[0],
      stub: (await nomad.api('GET', '/v1/allocations?task_states=false'))[0],
      registration: await until('it is registered', async () => (await nomad.api('GET', '/v1/service/web'))[0]),
      containers: JSON.parse(await host.run(docker)) as { Id: string }[],
    };
  });

export type Originals = Awaited<ReturnType<typeof recordOriginals>>;

/** A copy in which each key of `changes` has become its value. */
export const copyOf = <T>(original: T, changes: Record<string, string>): T =>
  JSON.parse(Object.entries(changes).reduce((text, [from, to]) => text.replaceAll(from, to), JSON.stringify(original)));

export async function startStandIn(
  host: LabHost,
  replies: Record<string, { body: unknown; headers?: object }>,
  socket = '',
) {
  const file = host.write(host.file('replies.json'), JSON.stringify(replies));
  const daemon = await host.start('stand-in', ['node', `${PROJECT}test/bench/inside/stand-in.js`, file, socket]);
  await until('the stand-in answers', () => host.fetch(`${STAND_IN}/counts`));
  host.env.NOMAD_ADDR = STAND_IN;
  return daemon;
}

/** The mean pass of so many seconds after a warm-up, and what it asked of the stand-in. Nothing polls meanwhile. */
export async function timePasses(agent: Agent, seconds: number) {
  const read = async () => ({
    count: (await agent.metric('reconcile_duration_seconds_count'))!,
    seconds: (await agent.metric('reconcile_duration_seconds_sum'))!,
    ...(JSON.parse((await agent.daemon.host.fetch(`${STAND_IN}/counts`))!) as { requests: number; bytes: number }),
  });
  await agent.passes(3);
  const before = await read();
  await sleep(seconds * 1000);
  const after = await read();
  if (!(await agent.get('/readyz'))) throw new Error(`the passes were blind: ${agent.daemon.log()}`);
  const per = (key: keyof typeof after) => (after[key] - before[key]) / (after.count - before.count);
  return {
    ms: Math.round(per('seconds') * 1000),
    requests: Math.round(per('requests')),
    kB: Math.round(per('bytes') / 1000),
  };
}
