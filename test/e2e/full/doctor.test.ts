import { expect } from '@jest/globals';
import type { Check } from '../../../pkg/model/check.ts';
import { Agent, ALLOCGC, EAGER } from '../../lab/allocgc.ts';
import { reportingCluster } from '../../lab/chart.ts';
import { attach } from '../../lab/cni.ts';
import { Plugin, withVolume } from '../../lab/csi.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import { ownSystemFolders } from '../../lab/packages.ts';
import { scenario } from '../../lab/scenario.ts';

/** The exit status, and each complaint as "result name". Every complaint must have a remedy. */
async function doctor(host: LabHost, env: Record<string, string> = {}, ...under: string[]) {
  const { status, stdout, stderr } = await host.attempt([...under, ...ALLOCGC, 'doctor', '-o', 'json'], { env });
  if (env.NOMAD_TOKEN) expect(stdout + stderr).not.toContain(env.NOMAD_TOKEN);
  const complaints = (JSON.parse(stdout).items as Check[]).filter((check) => check.result !== 'ok');
  for (const { remedy } of complaints) expect(remedy).toMatch(/\w+ \w+/);
  return [status, ...new Set(complaints.map(({ result, name }) => `${result} ${name}`))];
}

scenario('doctor passes a healthy node, and names each fault with a remedy', async (lab) => {
  const { host, nomad, dockerd } = await lab.node();
  await nomad.runWeb('web', 8080);
  expect(await doctor(host)).toEqual([0]);
  expect(await host.run([...ALLOCGC, 'doctor'])).toContain('none is needed: ACLs are off');

  expect(await doctor(host, {}, 'setpriv', '--reuid=nobody')).toEqual([1, 'failed privileges']);
  expect(await doctor(host, {}, 'setpriv', '--bounding-set=-net_admin', '--inh-caps=-all')).toEqual([
    1,
    'failed privileges',
  ]);
  expect(await doctor(host, {}, 'unshare', '--net')).toEqual([1, 'failed namespaces']);
  expect(await doctor(host, { NOMAD_ADDR: 'http://127.0.0.1:1' })).toEqual([1, 'failed nomad server']);
  expect(await doctor(host, { ALLOCGC_NOMAD_DATA_DIR: '/run' })).toEqual([1, 'failed schedulers']);
  expect(await doctor(host, { ALLOCGC_STATE_DIR: '/etc/passwd/state' })).toEqual([1, 'failed state directory']);

  await ownSystemFolders(host);
  host.write('/etc/iptables/rules.v4', await host.run(['iptables-save']));
  for (let n = 0; n < 4; n++) await attach(host, { name: 'small', bridge: 'small', subnets: ['10.88.0.0/29'] });
  expect(await doctor(host)).toEqual([0, 'warning saved rules', 'warning address pool']);

  await host.run(['rm', '/etc/iptables/rules.v4', '/usr/bin/xargs', '/usr/sbin/iptables-restore']);
  await dockerd.stop('TERM');
  expect(await doctor(host)).toEqual(expect.arrayContaining([1, 'failed tools', 'failed firewall', 'failed runtime']));
});

scenario(
  'the agent releases a volume under exactly the printed policy, and doctor misses each of its rights',
  async (lab) => {
    const { host, nomad } = await lab.node({ secure: true });
    const plugin = await Plugin.start(nomad);
    await plugin.addVolume('data');
    const id = await nomad.runWeb('web', 8080, withVolume('data'));
    const policy = await host.run([...ALLOCGC, 'doctor', '--print-policy']);
    const under = async (name: string, rules: string) => ({
      ...nomad.tlsEnv,
      NOMAD_TOKEN: await nomad.tokenFor(name, rules),
    });
    const env = await under('printed', policy);
    expect(await doctor(host, env)).toEqual([0]);

    expect(await doctor(host, await under('a', policy.replace(/^node {[^}]*}/m, '')))).toEqual([
      1,
      'failed nomad server',
    ]);
    expect(await doctor(host, await under('b', policy.replaceAll('"read-job", ', '')))).toEqual([
      1,
      'failed nomad server',
    ]);
    expect(await doctor(host, await under('c', policy.replaceAll(', "csi-list-volume"', '')))).toEqual([
      0,
      'warning nomad token',
    ]);
    expect(await doctor(host, await under('d', policy.replace('"*"', '"default"')))).toEqual([
      0,
      'warning nomad token',
    ]);
    expect(await doctor(host, { ...env, NOMAD_TOKEN: nomad.token })).toEqual([0, 'warning nomad token']);

    const reporter = await Agent.start(host, ['--interval', '1s'], { env });
    await nomad.orphan({ web: id });
    await reporter.sees(id, 'Suspected Forgotten');
    await reporter.daemon.stop('TERM');
    expect([await plugin.mounts(), await kindsLeft(host, id)]).toEqual([
      [expect.any(String), expect.any(String)],
      expect.arrayContaining(['containers']),
    ]);
    const agent = await Agent.start(host, EAGER, { env });
    await agent.sees(id, 'Collected Forgotten');
    expect([await plugin.mounts(), await kindsLeft(host, id), plugin.releases().length]).toEqual([[], [], 2]);
    const written = await host.attempt([
      'grep',
      '-rlF',
      env.NOMAD_TOKEN,
      host.file('allocgc'),
      host.file('allocgc.log'),
    ]);
    expect([written.status, await agent.get('/leaks')]).toEqual([1, expect.not.stringContaining(env.NOMAD_TOKEN)]);
  },
);

scenario(
  "the controller's printed policy suits the servers' release, and doctor misses the right to deregister",
  async (lab) => {
    const nomad = await lab.otherCluster({ secure: true });
    const { host } = nomad;
    const run = (token: string, ...args: string[]) =>
      host.run([...ALLOCGC, 'doctor', '--controller', ...args], { env: { ...nomad.tlsEnv, NOMAD_TOKEN: token } });
    const policy = await run(nomad.token, '--print-policy');
    const right = nomad.isAtLeast('1.11.2') ? 'delete-service-registration' : 'submit-job';
    expect(policy).toContain(`["read-job", "${right}", "csi`);
    expect(await run(await nomad.tokenFor('printed', policy))).toMatch(/ok +nomad token/);
    const without = await nomad.tokenFor('without', policy.replaceAll(`"${right}", `, ''));
    expect(await run(without)).toMatch(/warning +nomad token +it cannot delete service registrations/);

    // Without a token the release is not known, and the policy is one that any release accepts.
    expect(await run(await nomad.tokenFor('any', await run('', '--print-policy')))).toMatch(/ok +nomad token/);
  },
);

scenario("on Kubernetes, doctor shows the fleet's pause, and warns when FleetControl is not installed", async (lab) => {
  const cluster = await reportingCluster(lab);
  const run = (...args: string[]) => cluster.host.run([...ALLOCGC, ...args, '--kubeconfig', cluster.kubeconfig]);
  expect(await run('doctor', '--controller')).toMatch(/^ok +reporting/m);
  const control = { apiVersion: 'allocgc.dev/v1alpha1', kind: 'FleetControl', metadata: { name: 'default' } };
  const file = cluster.host.write(
    cluster.host.file('control.json'),
    JSON.stringify({ ...control, spec: { paused: true } }),
  );
  await cluster.kubectl('create', '-f', file);
  expect(await run('doctor', '--controller')).toMatch(/^warning +fleet +the fleet was paused/m);
  await cluster.kubectl('delete', 'crd', 'fleetcontrols.allocgc.dev');
  expect(await run('doctor', '--controller')).toMatch(/^warning +reporting +the fleet's pause .*\n.*deploy\/crds/m);
});
