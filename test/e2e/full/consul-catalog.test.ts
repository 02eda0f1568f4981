import { randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import { ALLOCGC, allocgc, scan } from '../../lab/allocgc.ts';
import { Consul, consulService } from '../../lab/consul.ts';
import { startController } from '../../lab/controller.ts';
import { onNode, scriptJob, seconds } from '../../lab/jobs.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const job = (name: string, node: string) =>
  onNode(
    node,
    scriptJob(name, 'raw_exec', 'exec sleep 3600', {
      Networks: [{ DynamicPorts: [{ Label: 'http' }] }],
      Services: [consulService('web', { Checks: [{ Type: 'tcp', Interval: seconds(5), Timeout: seconds(1) }] })],
    }),
  );

scenario(
  "the controller removes a purged node's services from Consul's catalog, and none of a live node or another cluster",
  async (lab) => {
    const [host, doomed] = [await lab.host(), await lab.host()];
    const consul = await new Consul(host, { acl: true }).start();
    const agent = await consul.agentOn(doomed);
    const nomad = await new Nomad(host, { consul: consul.forNomad }).start();
    const client = new Nomad(doomed, { consul: agent.forNomad }, [host]);
    await client.startClient();
    await client.nodeIs('ready');
    const [live, dead] = [await nomad.run(job('live', nomad.nodeId)), await nomad.run(job('dead', client.nodeId))];
    await until(
      'both are registered',
      async () => [...(await consul.catalog(live)), ...(await consul.catalog(dead, doomed.name))].length === 2,
    );

    const policy = await host.run([...ALLOCGC, 'doctor', '--controller', '--print-policy', 'consul']);
    const env = { CONSUL_HTTP_ADDR: consul.address, CONSUL_HTTP_TOKEN: await consul.tokenFor('printed', policy) };
    expect((await allocgc(host, ['doctor', '--controller'], { env })).stdout).toMatch(/ok +consul/);
    const anonymous = await scan(host, ['--controller'], { env: { ...env, CONSUL_HTTP_TOKEN: '' } });
    expect([anonymous.status, anonymous.stderr]).toEqual([1, expect.stringContaining('hides its')]);
    const controller = await startController(host, ['--grace', '2s', '--interval', '1s', '--mode', 'enforce'], { env });
    await controller.passes(2);

    await client.client.stop('KILL');
    await nomad.api('POST', `/v1/node/${client.nodeId}/purge`);
    await nomad.stopJob('dead', true);
    await nomad.forget(dead);
    const foreign = randomUUID();
    const sidecar = `${(await agent.services(dead))[0]}-sidecar-proxy`;
    for (const ID of [`_nomad-task-${foreign}-group-app-web-http`, sidecar])
      await agent.api('PUT', '/v1/agent/service/register', { ID, Name: ID === sidecar ? 'web-sidecar-proxy' : 'web' });
    const left = async () => (await consul.catalog('_nomad-task-', doomed.name)).length;
    await until('the catalog has all three', async () => (await left()) === 3);
    await controller.passes(5);
    expect(await left()).toBe(3);

    await agent.daemon.stop('KILL');
    expect((await controller.sees(dead, 'Collected Forgotten')).resources).toHaveLength(2);
    await controller.sees(foreign, 'Reported Unproven');
    expect(await consul.catalog('_nomad-task-', doomed.name)).toEqual([expect.stringContaining(foreign)]);
    expect(JSON.stringify(await consul.api('GET', `/v1/health/node/${doomed.name}`))).not.toContain(dead);
    expect(await consul.catalog(live)).toHaveLength(1);
  },
);
