import { expect } from '@jest/globals';
import { type Agent, ALLOCGC, allocgc } from '../../lab/allocgc.ts';
import { Consul, consulService } from '../../lab/consul.ts';
import { deletions, startController } from '../../lab/controller.ts';
import { onNode, scriptJob } from '../../lab/jobs.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const GRACE_MS = 30_000;
const SERVICE = { Networks: [{ DynamicPorts: [{ Label: 'http' }] }], Services: [consulService('web')] };

const leads = (replica: Agent) => until('it leads', () => replica.metric('controller_leader'));

// Nomad 1.11.3 leaks no registration of its own, so the controller's leaks are a dead machine's services in Consul.
scenario(
  "Nomad's lock passes from a killed leader and from a frozen one, with the waits and holds, and nothing is done twice",
  async (lab) => {
    const [host, doomed] = [await lab.host(), await lab.host()];
    const consul = await new Consul(host).start();
    const consulAgent = await consul.agentOn(doomed);
    const nomad = await new Nomad(host, {
      secure: true,
      version: '1.11.3',
      consul: consulAgent.forNomad,
    }).startServers();
    const client = await nomad.join(doomed);
    const run = (name: string) =>
      client.run(onNode(client.nodeId, scriptJob(name, 'raw_exec', 'exec sleep 3600', SERVICE)));
    const [first, held] = await Promise.all([run('first'), run('held')]);
    const inCatalog = () =>
      Promise.all([first, held].map(async (id) => (await consul.catalog(id, doomed.name)).length));
    await until('both are registered', async () => (await inCatalog()).join() === '1,1');

    const envOf = async (role: string) => {
      const policy = await host.run([...ALLOCGC, 'doctor', '--print-policy', role]);
      return {
        env: { ...nomad.tlsEnv, CONSUL_HTTP_ADDR: consul.address, NOMAD_TOKEN: await nomad.tokenFor(role, policy) },
      };
    };
    const [asAgent, asController, asOperator] = [
      await envOf('agent'),
      await envOf('controller'),
      await envOf('operator'),
    ];
    const operator = (...args: string[]) => allocgc(host, args, asOperator);
    const reporting = ['--reporter', 'nomad', '--interval', '1s'];
    const flags = [...reporting, '--mode', 'enforce', '--grace', `${GRACE_MS}ms`, '--forget-after', '1s'];
    const agent = await doomed.start('allocgc', [...ALLOCGC, 'run', ...reporting, '--heartbeat', '2s'], asAgent);
    const killed = await startController(host, flags, asController);
    await leads(killed);
    const frozen = await startController(host, flags, asController, 9754);
    const nodes = async () => (await operator('nodes', '-o', 'name')).stdout;
    await until('the agent reports', async () => (await nodes()).includes(doomed.name));
    await killed.passes(2);

    await Promise.all([agent, client.client, consulAgent.daemon].map((daemon) => daemon.stop('KILL')));
    await nomad.api('POST', `/v1/node/${client.nodeId}/purge`);
    const { firstSeen } = await killed.sees(first, 'Suspected NodeDeleted');
    expect(await operator('hold', '--fleet', held)).toMatchObject({ status: 0 });
    await killed.sees(held, 'Held NodeDeleted');
    await until('half of the grace has passed', () => Date.now() - Date.parse(firstSeen) > GRACE_MS / 2);
    expect(await frozen.metric('controller_leader')).toBe(0);
    await killed.daemon.stop('KILL');

    const done = await frozen.sees(first, 'Collected NodeDeleted');
    expect([await inCatalog(), done.firstSeen]).toEqual([[0, 1], firstSeen]);
    expect([deletions(killed).length, deletions(frozen).length]).toEqual([0, 1]);
    const tookOver = frozen.logLines().find(({ msg }) => msg === 'this replica is the leader')!;
    const removedAt = Date.parse(deletions(frozen)[0].time);
    expect([removedAt - Date.parse(tookOver.time) < GRACE_MS, removedAt - Date.parse(firstSeen) > GRACE_MS]).toEqual([
      true,
      true,
    ]);
    await until("the gone node's report is removed", async () => (await nodes()) === 'allocgc-controller\n');

    // The release is the first thing that the frozen leader reads when it wakes.
    const third = await startController(host, flags, asController, 9755);
    await frozen.daemon.signal('STOP');
    await leads(third);
    await third.sees(held, 'Held NodeDeleted');
    expect(await operator('release', '--fleet', held)).toMatchObject({ status: 0 });
    await frozen.daemon.signal('CONT');
    await third.sees(held, 'Collected NodeDeleted');
    await until('it stands by', async () => (await frozen.metric('controller_leader')) === 0);
    await third.passes(3);
    expect([await inCatalog(), deletions(frozen).length, deletions(third).length]).toEqual([[0, 0], 1, 1]);

    expect(await third.daemon.stop('TERM')).toBe(0);
    await leads(frozen);
  },
  8,
);
