import { expect } from '@jest/globals';
import { allocgc, scan } from '../../lab/allocgc.ts';
import { endUnheard, LEAKS_REGISTRATIONS, registered, serviceJob, startController } from '../../lab/controller.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'the controller removes a registration that outlived its allocation, and none that is live or that its token cannot read',
  async (lab) => {
    const { host, nomad } = await lab.node({ secure: true, version: LEAKS_REGISTRATIONS });
    await nomad.api('POST', '/v1/namespace/billing', { Name: 'billing' });
    const [ended, held] = [await nomad.run(serviceJob(host, 'ended')), await nomad.run(serviceJob(host, 'held'))];
    const hidden = await nomad.run(serviceJob(host, 'hidden', { Namespace: 'billing' }));
    await nomad.run(serviceJob(host, 'live'));
    await until('all are registered', async () => (await registered(nomad)).length === 4);
    await endUnheard(nomad, 'ended', 'held', 'hidden');
    expect(await registered(nomad)).toEqual(['ended', 'held', 'hidden', 'live']);

    const token = async (name: string, namespace: string, rights: string) => ({
      env: {
        ...nomad.tlsEnv,
        NOMAD_TOKEN: await nomad.tokenFor(
          name,
          `node { policy = "read" }\nnamespace "${namespace}" { capabilities = [${rights}] }`,
        ),
      },
    });
    const flags = ['--grace', '2s', '--interval', '1s'];
    const reading = await token('reading', '*', '"read-job"');
    const found = await scan(host, ['--controller'], reading);
    expect([found.status, found.states]).toEqual([
      2,
      Object.fromEntries([ended, held, hidden].map((id) => [id, 'Suspected Terminated'])),
    ]);
    const powerless = await startController(host, [...flags, '--mode', 'enforce'], reading);
    expect((await powerless.sees(ended, 'Failed Terminated')).message).toContain('the token lacks submit-job');
    expect(await allocgc(host, ['hold', '--controller', held])).toMatchObject({ status: 0 });
    await powerless.daemon.stop('TERM');

    const narrow = await startController(
      host,
      [...flags, '--mode', 'enforce'],
      await token('narrow', 'default', '"read-job", "submit-job"'),
    );
    await narrow.sees(ended, 'Collected Terminated');
    await narrow.passes(4);
    expect(await registered(nomad)).toEqual(['held', 'hidden', 'live']);
    expect([await narrow.metric('controller_leader'), await narrow.metric('blind', 'reason="Forbidden"')]).toEqual([
      1, 1,
    ]);
    await narrow.daemon.stop('TERM');

    await nomad.forget(held, hidden);
    await allocgc(host, ['release', '--controller', held]);
    const wide = await startController(
      host,
      [...flags, '--mode', 'enforce'],
      await token('wide', '*', '"read-job", "submit-job"'),
    );
    for (const id of [held, hidden]) await wide.sees(id, 'Collected Forgotten');
    expect(await registered(nomad)).toEqual(['live']);
  },
);
