import { expect } from '@jest/globals';
import { Agent } from '../../lab/allocgc.ts';
import { countingProxy } from '../../lab/counting-proxy.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { scriptJob } from '../../lab/jobs.ts';
import { VERSIONS } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

for (const version of VERSIONS) {
  scenario(
    `a quiet agent waits in a blocking query for its list, and still sees a lost leader, on ${version}`,
    async (lab) => {
      const { host, nomad } = await lab.node({ version });
      await nomad.runWeb('web', 8080);
      const { env, counts } = await countingProxy(host, 4848);
      const agent = await Agent.start(host, undefined, { env });
      const list = `/v1/node/${nomad.nodeId}/allocations`;
      await until('five passes in a row ask for no list', async () => {
        const before = (await counts()).paths.length;
        await agent.passes(5);
        const asked = (await counts()).paths.slice(before);
        return asked.length > 0 && !asked.some((path) => path.startsWith(list));
      });
      expect((await counts()).paths).toContainEqual(expect.stringContaining(`${list}?stale&index=`));
      expect(await agent.metric('blind')).toBe(0);

      // A server that hangs ends no blocking query.
      await nomad.servers.get(host)!.signal('STOP');
      await until('the agent is blind', () => agent.metric('blind'));
      await nomad.servers.get(host)!.signal('CONT');
      await until('it sees again', async () => (await agent.metric('blind')) === 0);
    },
  );

  scenario(`the server's change wakes an agent whose next pass is an hour away, on ${version}`, async (lab) => {
    const { host, nomad } = await lab.node({ version });
    // A raw_exec task causes no container event.
    const id = await nomad.run(scriptJob('task', 'raw_exec', 'exec sleep 3600'));
    const agent = await Agent.start(host, ['--interval', '1h', '--grace', '1s']);
    await nomad.client.stop('KILL');
    await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
    await until('the agent sees the leak', async () => (await agent.leaks()).states[id]?.endsWith('NodeDeleted'));
    expect(await kindsLeft(host, id)).not.toEqual([]);
  });
}
