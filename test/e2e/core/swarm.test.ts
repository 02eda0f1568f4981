import { expect } from '@jest/globals';
import { Agent, scan } from '../../lab/allocgc.ts';
import { runContainer } from '../../lab/docker.ts';
import { scenario } from '../../lab/scenario.ts';
import { Swarm } from '../../lab/swarm.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'a cut-off Swarm worker that is removed by force loses its tasks, and keeps a plain container',
  async (lab) => {
    const swarm = await Swarm.start(lab);
    const worker = await swarm.addWorker(lab);
    await runContainer(worker, 'plain');
    await swarm.docker('network', 'create', '--driver', 'overlay', 'back');
    await swarm.createService('web', ['--network', 'back']);
    await swarm.createService('everywhere', ['--mode', 'global']);
    await until(
      'the tasks run',
      async () => Object.values(await swarm.containers()).join() === 'running,running,running',
    );
    const tasks = Object.keys(await swarm.containers()).filter((id) => id !== 'plain');

    const lost = await scan(worker, [], { env: { ALLOCGC_SWARM_MANAGER: '' } });
    expect([lost.status, lost.stderr]).toEqual([
      1,
      expect.stringMatching(/found swarm on this host\n.*--swarm-manager/),
    ]);
    const reporter = await Agent.start(worker, ['--grace', '2s', '--interval', '1s']);
    await swarm.cutOff();
    await reporter.passes(3);
    expect((await reporter.leaks()).states).toEqual({});

    await swarm.docker('node', 'rm', '--force', swarm.nodeId);
    const ghosts = await scan(worker, ['--controller']);
    expect([ghosts.status, Object.values(ghosts.states)]).toEqual([0, ['Reported GhostTask']]);
    expect(ghosts.leaks[0].status.message).toMatch(/still orphaned .* holds 10\.[\d.]+\/24 in network back/);
    for (const id of tasks) await reporter.sees(id, 'Confirmed NodeDeleted');
    await reporter.daemon.stop('TERM');
    expect(Object.values(await swarm.containers())).toEqual(['running', 'running', 'running']);

    const agent = await Agent.start(worker);
    for (const id of tasks) await agent.sees(id, 'Collected NodeDeleted');
    expect(await swarm.containers()).toEqual({ plain: 'running' });
  },
);
