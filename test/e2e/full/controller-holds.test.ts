import { expect } from '@jest/globals';
import { Agent, allocgc } from '../../lab/allocgc.ts';
import { kubeconfigOf, outsideAgent, reportingCluster } from '../../lab/chart.ts';
import { LEAKS_REGISTRATIONS, registered, serviceJob, startController } from '../../lab/controller.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  "the controller keeps the registrations of what an agent's brake holds, also past --max-objects, until the agent lets go",
  async (lab) => {
    const cluster = await reportingCluster(lab);
    const objects = new Objects(cluster);
    const { host, nomad } = await lab.node({ version: LEAKS_REGISTRATIONS });
    // Only two of the four have a service, so the controller's own brake stays off.
    const jobs: Record<string, string> = {};
    for (const name of ['one', 'two', 'three', 'four']) {
      const group = name.length === 3 ? {} : { Services: [] };
      jobs[name] = await nomad.run(serviceJob(host, name, { Type: 'service' }, group));
    }
    await until('both are registered', async () => (await registered(nomad)).length === 2);
    // A node that goes down loses its registrations, and one that is purged does not.
    await nomad.loseClientState(async () => {
      await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
      for (const name of Object.keys(jobs)) await nomad.stopJob(name, true);
      await nomad.forget(...Object.values(jobs));
    });
    expect(await registered(nomad)).toEqual(['one', 'two']);

    const eager = ['--mode', 'enforce', '--grace', '2s', '--interval', '1s'];
    const reporting = ['--kubeconfig', await outsideAgent(cluster, host.name), ...eager];
    let agent = await Agent.start(host, [...reporting, '--max-objects', '1']);
    await objects.report(host.name, ({ status }) => status.brake && status.counts.unlisted === 3);
    const kubeconfig = await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc');
    const controller = await startController(host, ['--kubeconfig', kubeconfig, ...eager], {}, 9754);
    const messages = async () => {
      const both = [jobs.one, jobs.two].map(async (id) => (await controller.sees(id, 'Held Forgotten')).message);
      return (await Promise.all(both)).join('\n');
    };
    expect(await messages()).toContain('its report does not list all its holds');
    await controller.passes(5);
    expect(await registered(nomad)).toEqual(['one', 'two']);

    await agent.daemon.stop('TERM');
    agent = await Agent.start(host, reporting);
    await until(
      'both name the brake',
      async () => (await messages()).match(/this allocation \(Brake\)/g)?.length === 2,
    );
    const own = await objects.leaks('--selector', 'allocgc.dev/node=allocgc-controller');
    await objects.say(
      own.find(({ spec }) => spec.owner.id === jobs.two)!,
      { approved: true },
    );
    await controller.passes(5);
    expect(await registered(nomad)).toEqual(['one', 'two']);

    expect(await allocgc(host, ['sweep', jobs.one])).toMatchObject({ status: 0 });
    await agent.sees(jobs.one, 'Collected Forgotten');
    await controller.sees(jobs.one, 'Collected Forgotten');
    expect(await registered(nomad)).toEqual(['two']);
  },
  8,
);
