import { rmSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit } from '../../lab/allocgc.ts';
import { startDocker } from '../../lab/docker.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { dockerTask, POSTSTOP, seconds, serve } from '../../lab/jobs.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { STACK } from '../../lab/stack.ts';
import { until } from '../../lab/wait.ts';

const NO_GRACE = ['--mode', 'enforce', '--grace', '0', '--interval', '1s'];

scenario('with no grace, pause containers stay while the client is still taking their networks down', async (lab) => {
  const host = await lab.host();
  await startDocker(host);
  const gate = host.write(host.file('gate'), '');
  const slow = `#!/bin/sh\nwhile [ $CNI_COMMAND = DEL -a -e ${gate} ]; do sleep 0.2; done\nexec ${STACK.cni}/portmap\n`;
  host.write(host.file('bin/portmap'), slow, 0o755);
  const nomad = await new Nomad(host, { client: { cni_path: `${host.file('bin')}:${STACK.cni}` } }).start();
  const ids = [await nomad.runWeb('stopped', 8080), await nomad.runWeb('purged', 8081)];
  const agent = await Agent.start(host, NO_GRACE);

  await nomad.stopJob('purged', true);
  await nomad.forget(ids[1]);
  await nomad.stopJob('stopped');
  expect((await agent.sees(ids[0], 'Suspected Terminated')).message).toContain('the client may still be stopping it');
  await agent.sees(ids[1], 'Suspected Forgotten');
  await agent.passes(3);
  for (const id of ids) expect((await inventory(host, id)).containers).toEqual([expect.stringContaining('running')]);

  rmSync(gate);
  for (const id of ids) await until('the client has cleared up', async () => (await kindsLeft(host, id)).length === 0);
  expect(audit(host).filter(({ step }) => !['cgroup', 'mount'].includes(step))).toEqual([]);
});

scenario('with no grace, a poststop task that waits to run again keeps its network', async (lab) => {
  const { host, nomad } = await lab.node();
  const noLogs = { LogConfig: { Disabled: true } };
  const RestartPolicy = { Attempts: 1, Delay: seconds(15), Interval: seconds(3600), Mode: 'fail' };
  const secondTime = `[ -e /alloc/tried ] || { touch /alloc/tried; exit 1; }; ${serve(80).replace('echo ', 'echo after ')}`;
  const others = [dockerTask('after', secondTime, { ...POSTSTOP, ...noLogs, RestartPolicy })];
  const id = await nomad.runWeb('web', 8080, { task: noLogs, others });
  const agent = await Agent.start(host, NO_GRACE);

  await nomad.stopJob('web', true);
  await nomad.forget(id);
  await until('its first run has failed', async () => {
    const { containers } = await inventory(host, id);
    return host.exists(`${nomad.dataDir}/alloc/${id}/alloc/tried`) && containers.length === 1;
  });
  await agent.sees(id, 'Suspected Forgotten');
  await until('it answers', async () => (await host.answer(8080)) === `after ${id}`);
  expect(audit(host)).toEqual([]);
});
