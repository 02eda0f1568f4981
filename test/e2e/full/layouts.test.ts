import { expect } from '@jest/globals';
import { Agent, allocgc, scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { startDocker } from '../../lab/docker.ts';
import { cgroups, kindsLeft, mountsNaming, processesRunning } from '../../lab/inventory.ts';
import { scriptJob } from '../../lab/jobs.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import { LaidOutNomad, startDevAgent } from '../../lab/layouts.ts';
import type { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const ALL = ['--collect', 'default,directory'];

/** A Docker allocation with a bridge and a `raw_exec` one. Their port is 8080 + n, and their process `sleep 100n`. */
async function runPair(nomad: Nomad, n: number): Promise<Record<string, string>> {
  const [web, raw] = await Promise.all([
    nomad.runWeb(`web${n}`, 8080 + n, { others: [] }),
    nomad.run(scriptJob(`raw${n}`, 'raw_exec', `exec sleep 100${n}`)),
  ]);
  return { [`web${n}`]: web, [`raw${n}`]: raw };
}

/** Sweeps away the first pair, with its directories, and leaves the second. */
async function sweepsOnlyTheLeaks(host: LabHost, leaks: Record<string, string>, live: Record<string, string>) {
  const directories = () => host.run(['find', host.dir, '/run/tmp', '-type', 'd', '-regex', '.*/[0-9a-f-]+/alloc']);
  const sleepers = () => processesRunning(host, '^sleep 100');
  expect([await host.answer(8081), await sleepers()]).toEqual([leaks.web1, ['sleep 1001', 'sleep 1002']]);
  for (const id of Object.values(leaks)) expect(await directories()).toContain(id);

  const swept = await sweep(host, ALL);
  expect(swept.states).toEqual({ [leaks.web1]: 'Collected Forgotten', [leaks.raw1]: 'Collected Forgotten' });
  for (const id of Object.values(leaks)) {
    expect([await kindsLeft(host, id), await mountsNaming(host, id)]).toEqual([[], []]);
    expect((await directories()) + (await cgroups(host)).join()).not.toContain(id);
  }
  expect([await host.answer(8082), await sleepers()]).toEqual([live.web2, ['sleep 1002']]);
  for (const id of Object.values(live)) expect(await directories()).toContain(id);
}

async function leakBesideNeighbours(nomad: Nomad): Promise<Record<string, string>> {
  const leaks = await runPair(nomad, 1);
  await nomad.orphan(leaks);
  const live = await runPair(nomad, 2);
  await sweepsOnlyTheLeaks(nomad.host, leaks, live);
  return live;
}

scenario(
  'state_dir, alloc_dir and alloc_mounts_dir are found from a running client, and from its config',
  async (lab) => {
    const host = await lab.host();
    const [state, allocs, mounts] = ['state', 'allocs', 'mounts'].map((name) => host.file(name));
    const hcl = `# state_dir = "/old"\nclient {\n  state_dir = "${state}" // here\n  alloc_dir = "/replaced"\n}\n`;
    host.write(host.file('nomad.d/a.hcl'), hcl.replaceAll('\n', '\r\n'));
    const client = [{ alloc_dir: allocs, alloc_mounts_dir: mounts }];
    host.write(host.file('nomad.d/b.json'), JSON.stringify({ client, plugin_dir: host.file('plugins') }));
    const nomad = await LaidOutNomad.on(host, ['--config=nomad.d'], state);
    const live = await leakBesideNeighbours(nomad);

    await nomad.client.stop('KILL');
    const leak = await attach(host);
    const lost = await allocgc(host, ['scan']);
    expect([lost.status, lost.stderr]).toEqual([1, expect.stringContaining('found no Nomad client')]);
    const swept = await sweep(host, ['--nomad-config', host.file('nomad.d')]);
    expect([swept.of(leak.id).phase, await kindsLeft(host, leak.id)]).toEqual(['Collected', []]);
    expect(await host.answer(8082)).toBe(live.web2);
  },
);

scenario(
  'a data_dir behind a symlink, with a trailing slash, and a state_dir are found from the arguments',
  async (lab) => {
    const host = await lab.host();
    await host.run(['sh', '-c', 'mkdir -p disk/nomad && ln -s disk/nomad link']);
    const state = host.file('state');
    const nomad = await LaidOutNomad.on(host, ['-data-dir', `${host.file('link')}/`, `-state-dir=${state}`], state);
    expect(host.exists(host.file('disk/nomad/alloc_mounts'))).toBe(true);
    await leakBesideNeighbours(nomad);

    // Only its container's bind, which has the symlink in it, is left to show whose it is.
    const id = await nomad.runWeb('bare', 8090, { others: [], task: { LogConfig: { Disabled: true } } });
    await nomad.orphan({ bare: id });
    for (const point of await mountsNaming(host, id)) await host.run(['umount', point]);
    await host.run(['rm', '-r', host.file('link/alloc', id)]);
    expect(await host.answer(8090)).toBe(id);
    await sweep(host, ['--nomad-data-dir', host.file('disk/nomad'), id]);
    expect([await host.answer(8090), await kindsLeft(host, id)]).toEqual([undefined, []]);
  },
);

scenario("what a killed -dev agent left goes, and its next start's allocations stay", async (lab) => {
  const host = await lab.host();
  await startDocker(host);
  const first = await startDevAgent(host);
  const agent = await Agent.start(host, ['--interval', '1s'], { env: { ALLOCGC_STATE_DIR: host.file('watcher') } });
  const leaks = await runPair(first, 1);
  await agent.passes(2);
  expect((await agent.leaks()).states).toEqual({});
  await first.client.stop('KILL');
  await until('it is blind', () => agent.metric('blind', 'reason="NoNodeId"'));

  const live = await runPair(await startDevAgent(host), 2);
  // An agent that saw the first cluster takes the second for one that has lost its state.
  expect((await agent.sees(leaks.web1, 'Held Forgotten')).message).toContain('lost state');
  await agent.daemon.stop('TERM');

  const other = await lab.otherCluster();
  const astray = await scan(host, [], { env: { NOMAD_ADDR: other.host.env.NOMAD_ADDR } });
  expect([astray.status, astray.stderr]).toEqual([1, expect.stringContaining('NOMAD_ADDR is not its address')]);
  await sweepsOnlyTheLeaks(host, leaks, live);
});
