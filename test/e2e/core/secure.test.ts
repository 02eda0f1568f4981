import { expect } from '@jest/globals';
import { scan, sweep } from '../../lab/allocgc.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'it heals under ACLs and mutual TLS, and a token that cannot read a namespace touches nothing there',
  async (lab) => {
    const { host, nomad } = await lab.node({ secure: true, region: 'europe' });
    await nomad.api('POST', '/v1/namespace/billing', { Name: 'billing' });
    const old = await nomad.runWeb('web', 8080, { job: { Namespace: 'billing' } });
    const rules = (namespace: string) =>
      `node { policy = "read" }\nnamespace "${namespace}" { capabilities = ["read-job"] }`;
    const [wide, narrow] = [await nomad.tokenFor('wide', rules('*')), await nomad.tokenFor('narrow', rules('default'))];
    const env = { ...nomad.tlsEnv, NOMAD_TOKEN: wide };

    const live = await inventory(host, old);
    const hidden = await sweep(host, [], { env: { ...env, NOMAD_TOKEN: narrow } });
    expect(hidden.status).toBe(1);
    expect(hidden.states).toEqual({ [old]: 'Reported Unknown' });
    expect(hidden.stderr).toContain(
      `cannot read allocation ${old.slice(0, 8)}: the token lacks read-job in its namespace`,
    );
    expect(await inventory(host, old)).toEqual(live);

    const mistakes: [Record<string, string>, string][] = [
      [{ NOMAD_TOKEN: '' }, 'NOMAD_TOKEN'],
      [{ NOMAD_CLIENT_CERT: '', NOMAD_CLIENT_KEY: '' }, 'NOMAD_CLIENT_CERT'],
      [{ NOMAD_CACERT: '' }, 'NOMAD_CACERT'],
      [{ NOMAD_TLS_SERVER_NAME: 'server.asia.nomad' }, 'NOMAD_TLS_SERVER_NAME'],
      [{ NOMAD_REGION: 'asia' }, 'NOMAD_REGION'],
    ];
    for (const [mistake, named] of mistakes) {
      const blind = await scan(host, [], { env: { ...env, ...mistake } });
      expect([blind.status, blind.stderr]).toEqual([1, expect.stringContaining(named)]);
    }

    await nomad.failRestore(old);
    const replacement = await nomad.awaitAllocation('web', 'running', old);
    expect(await kindsLeft(host, old)).toContain('rules');
    const swept = await sweep(host, [], {
      env: { ...env, NOMAD_REGION: 'europe', NOMAD_TLS_SERVER_NAME: 'server.europe.nomad' },
    });
    expect(swept.status).toBe(0);
    expect(swept.leaks.find(({ spec }) => spec.owner.id === old)?.spec.owner).toEqual({
      source: 'nomad',
      id: old,
      name: 'web.web[0]',
      namespace: 'billing',
    });
    expect(swept.stdout + swept.stderr).not.toContain(wide);
    expect(await kindsLeft(host, old)).toEqual([]);
    await until('the port reaches the replacement', async () => (await host.answer(8080)) === replacement);
  },
);
