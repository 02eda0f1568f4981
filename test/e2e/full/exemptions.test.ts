import { expect } from '@jest/globals';
import type { Check } from '../../../pkg/model/check.ts';
import { allocgc, scan, sweep } from '../../lab/allocgc.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { ownSystemFolders } from '../../lab/packages.ts';
import { scenario } from '../../lab/scenario.ts';

scenario('a mistyped exemption protects its job or is refused, and doctor says what each one matches', async (lab) => {
  const { host, nomad } = await lab.node();
  const postgres = await nomad.runWeb('postgres', 8080, { job: { Meta: { keep: 'yes' } } });
  const web = await nomad.runWeb('web', 8081);
  await ownSystemFolders(host);

  const flags = ['--exempt-jobs', 'postgres', '--exempt-jobs', 'Web', '--exempt-labels', 'keep="yes"'];
  const examined = await allocgc(host, ['doctor', '-o', 'json', '--exempt-namespaces', '[default]', ...flags]);
  const checks = (JSON.parse(examined.stdout).items as Check[]).filter(({ name }) => name === 'exemption');
  const one = `matches 1 owner: ${postgres.slice(0, 8)} (default/postgres.web[0])`;
  expect([examined.status, checks]).toMatchObject([
    0,
    [
      { result: 'ok', message: expect.stringContaining('namespace default matches 2 owners') },
      { result: 'ok', message: `job postgres ${one}` },
      { result: 'warning', message: 'job Web matches nothing here now', remedy: expect.stringContaining('is web.') },
      { result: 'ok', message: `label keep=yes ${one}` },
    ],
  ]);

  await sweep(host, ['--exempt-labels', 'keep']);
  await nomad.orphan({ postgres, web });
  expect((await scan(host)).states).toEqual({ [postgres]: 'Suspected Forgotten', [web]: 'Suspected Forgotten' });
  const before = await inventory(host, postgres);

  const sweepWith = ({
    env = {},
    file = '',
    yaml = '',
  }: {
    env?: Record<string, string>;
    file?: string;
    yaml?: string;
  }) => {
    host.write('/etc/allocgc/agent.env', file);
    host.write('/etc/allocgc/agent.yaml', yaml);
    return allocgc(host, ['sweep', postgres], { env });
  };
  for (const given of [
    { env: { ALLOCGC_EXEMPT_JOBS: '[postgres]', ALLOCGC_SERVICE_HOST: '10.0.0.1' } },
    { file: 'ALLOCGC_EXEMPT_JOBS="redis","postgres"\n' },
    { file: 'export\tALLOCGC_EXEMPT_LABELS=keep=yes\n' },
    { yaml: 'exemptNamespaces: [“default”]\n' },
  ]) {
    expect({ given, ...(await sweepWith(given)) }).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('it is exempt by its'),
    });
  }
  for (const [given, cause] of [
    [{ yaml: 'exemptJobs:\n  -postgres\n' }, 'agent.yaml:1: exemptJobs: "-postgres" is not a name'],
    [{ env: { ALLOCGC_EXEMPT_JOB: 'postgres' } }, 'The nearest is ALLOCGC_EXEMPT_JOBS.'],
  ] as const) {
    expect(await sweepWith(given)).toEqual({ status: 1, stdout: '', stderr: expect.stringContaining(cause) });
  }

  expect((await sweep(host, ['--exempt-jobs', '‘postgres’', '--exempt-jobs', 'redis'])).status).toBe(0);
  expect([await kindsLeft(host, web), await inventory(host, postgres), await host.answer(8080)]).toEqual([
    [],
    before,
    postgres,
  ]);
});
