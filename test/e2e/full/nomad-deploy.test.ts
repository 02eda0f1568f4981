import { readFileSync, symlinkSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { expect } from '@jest/globals';
import { ALLOCGC } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { startDocker } from '../../lab/docker.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { type LabHost, PROJECT } from '../../lab/lab-host.ts';
import { type Allocation, Nomad } from '../../lab/nomad.ts';
import { packaged } from '../../lab/packages.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

type Placed = Allocation & { Namespace: string; NodeID: string; JobVersion: number };

/** The part of the exec driver's usual chroot that the tarball needs. */
async function chrootOn(host: LabHost): Promise<Record<string, string>> {
  const programs = ['/bin/sh', '/usr/bin/readlink', '/usr/bin/dirname'];
  const libraries = (await host.run(['ldd', process.execPath, ...programs])).match(/\/\S+(?= \(0x)/g) ?? [];
  const files = [...new Set([...programs, ...libraries, '/etc/passwd'])];
  const real = (await host.run(['realpath', ...files])).trim().split('\n');
  return Object.fromEntries(files.map((file, n) => [real[n], file]));
}

/** Serves and unpacks the tarball, and returns the command in docs/install.md with those two places in it. */
async function manualsCommand({ host, binary }: Nomad): Promise<string[]> {
  const tarball = await packaged('.tar.gz');
  await host.start('files', ['busybox', 'httpd', '-f', '-p', `${host.ip}:8000`, '-h', dirname(tarball)]);
  await host.run(['tar', '-C', host.dir, '-xzf', tarball, '--one-top-level=opt']);
  symlinkSync(binary, host.file('bin/nomad'));
  return /^\/opt\S+deploy\.sh .*/m
    .exec(readFileSync(`${PROJECT}docs/install.md`, 'utf8'))![0]
    .replace('/opt', host.file('opt'))
    .replace(/https:\S+/, `http://${host.ip}:8000/${basename(tarball)}`)
    .split(' ');
}

const running = async (nomad: Nomad, job: string) =>
  ((await nomad.allocations(job)) as Placed[]).filter(({ ClientStatus }) => ClientStatus === 'running');

const agentOf = async (nomad: Nomad) =>
  (await until('an agent runs', async () => (await running(nomad, 'allocgc')).find((a) => a.NodeID === nomad.nodeId)))
    .ID;

const readiness = (host: LabHost) => host.run(['curl', '-sS', 'http://127.0.0.1:9753/readyz']);

async function removesALeak(host: LabHost): Promise<void> {
  const { id } = await attach(host, { ports: [{ hostPort: 8080 }] });
  await until('the leak is gone', async () => (await kindsLeft(host, id)).length === 0);
}

/** The mode in each report, by the report's key. */
async function reported(nomad: Nomad, namespace: string): Promise<Record<string, string>> {
  const modes: Record<string, string> = {};
  for (const { Path } of await nomad.api('GET', `/v1/vars?prefix=allocgc/reports/&namespace=${namespace}`)) {
    const { status } = JSON.parse((await nomad.api('GET', `/v1/var/${Path}?namespace=${namespace}`)).Items.report);
    const isReady = status.conditions.some((c: Record<string, string>) => c.type === 'Ready' && c.status === 'True');
    if (isReady) modes[basename(Path)] = status.mode;
  }
  return modes;
}

async function oneControllerLeads(nomad: Nomad): Promise<void> {
  await until('one of two controllers leads', async () => {
    const leads = [];
    for (const { Address, Port } of await nomad.api('GET', '/v1/service/allocgc-controller')) {
      const metrics = await nomad.host.fetch(`http://${Address}:${Port}/metrics`);
      leads.push(/^allocgc_controller_leader (\d)/m.exec(metrics ?? '')?.[1]);
    }
    return leads.sort().join() === '0,1';
  });
}

/** Gives the agents' job half a minute in place of 24 h, and waits until each agent has that version. */
async function shortenDisconnect(nomad: Nomad, count: number): Promise<void> {
  const job = await nomad.api('GET', '/v1/job/allocgc');
  expect(job.TaskGroups[0].Disconnect.LostAfter).toBe(24 * 3600e9);
  job.TaskGroups[0].Disconnect.LostAfter = 30e9;
  await nomad.submit(job);
  await until('the agents are updated', async () => {
    const agents = await running(nomad, 'allocgc');
    return agents.filter(({ JobVersion }) => JobVersion > job.Version).length === count;
  });
}

scenario(
  "the manual's command deploys agents and controllers with ACLs and mutual TLS, and they outlast a dead client as it says",
  async (lab) => {
    const [host, second] = [await lab.host(), await lab.host()];
    for (const one of [host, second]) await startDocker(one);
    const client = { chroot_env: await chrootOn(host) };
    const nomad = await new Nomad(host, { version: '1.11.3', secure: true, client }).start();
    const other = await nomad.join(second);
    const command = await manualsCommand(nomad);
    const env = { ...nomad.tlsEnv, NOMAD_TOKEN: nomad.token };
    const cli = (...args: string[]) => host.run(['nomad', ...args], { env });

    const refusal = async (more: string[], changed = {}) => {
      const { status, stderr } = await host.attempt([...command, ...more], { env: { ...env, ...changed } });
      return `${status} ${stderr}`;
    };
    expect(await refusal(['--mode', 'on'])).toMatch(/^1 .*neither report nor enforce/);
    expect(await refusal(['--fleet-namespace', '*'])).toMatch(/^1 .*is not a Nomad namespace/);
    expect(await refusal([], { NOMAD_TOKEN: '' })).toMatch(/^1 .*not a management token/);
    expect(await refusal([], { NOMAD_CACERT: '' })).toMatch(/^1 .*cannot reach Nomad/);
    expect(await refusal([], { NOMAD_ADDR: 'https://127.0.0.1:4646' })).toMatch(/^1 .*--address/);
    expect([await nomad.api('GET', '/v1/acl/policies'), await nomad.api('GET', '/v1/jobs')]).toEqual([[], []]);

    const settings = ['ALLOCGC_GRACE=2s', 'ALLOCGC_INTERVAL=1s'];
    await cli('var', 'put', 'nomad/jobs/allocgc', ...settings);
    await host.run(command, { env });
    const allReport = (namespace: string, mode: string) =>
      until(`all report in ${mode} mode`, async () => {
        const keys = [nomad.nodeId, other.nodeId, 'allocgc-controller'];
        expect(await reported(nomad, namespace)).toEqual(Object.fromEntries(keys.map((key) => [key, mode])));
        return true;
      });
    await allReport('default', 'report');
    await oneControllerLeads(nomad);
    const controllers = await running(nomad, 'allocgc-controller');
    expect(controllers.map(({ NodeID }) => NodeID).sort()).toEqual([nomad.nodeId, other.nodeId].sort());
    expect(await host.run(['ps', '-eo', 'user,args'])).toMatch(/^nobody .*main\.js controller/m);
    expect(await nomad.api('GET', '/v1/acl/tokens')).toHaveLength(1);

    const versions = async () =>
      (await nomad.api('GET', '/v1/jobs')).map(({ JobModifyIndex }: Record<string, number>) => JobModifyIndex);
    const before = await versions();
    await host.run(command, { env });
    expect(await versions()).toEqual(before);

    const enforcing = [...command, '--mode', 'enforce', '--fleet-namespace', 'allocgc'];
    await host.run(enforcing, { env });
    await allReport('allocgc', 'enforce');

    const becomes = (id: string, status: string) =>
      until(
        `the agent is ${status}`,
        async () => expect((await nomad.allocation(id)).ClientStatus).toBe(status) ?? true,
      );

    // The identity outlasts the client, but not the allocation.
    await shortenDisconnect(nomad, 2);
    await until('the agent sees', () => second.fetch('http://127.0.0.1:9753/readyz'));
    const withIdentity = await agentOf(other);
    await other.client.stop('KILL');
    await becomes(withIdentity, 'unknown');
    await removesALeak(second);
    await becomes(withIdentity, 'lost');
    await until('the agent is refused', async () => (await readiness(second)).includes('the token lacks node:read'));
    const places = async () => (await running(nomad, 'allocgc-controller')).map(({ NodeID }) => NodeID).join();
    await until('the lost controller is replaced', async () => (await places()) === `${nomad.nodeId},${nomad.nodeId}`);
    await oneControllerLeads(nomad);

    // A token in the job's variable outlasts both.
    const { SecretID } = await nomad.api('POST', '/v1/acl/token', { Type: 'client', Policies: ['allocgc-agent'] });
    await cli('var', 'put', '-force', 'nomad/jobs/allocgc', ...settings, `NOMAD_TOKEN=${SecretID}`);
    const old = await agentOf(nomad);
    await host.run(enforcing, { env });
    await until('the agent is replaced', async () => (await agentOf(nomad)) !== old);
    await shortenDisconnect(nomad, 1);
    const withToken = await agentOf(nomad);
    await until('the agent sees', () => host.fetch('http://127.0.0.1:9753/readyz'));
    await nomad.client.stop('KILL');
    await becomes(withToken, 'lost');
    await removesALeak(host);
  },
  12,
);

scenario('the same command deploys to one client without ACLs or TLS, in a namespace of its own', async (lab) => {
  const host = await lab.host();
  await startDocker(host);
  const client = { chroot_env: await chrootOn(host) };
  const nomad = await new Nomad(host, { version: '1.11.3', client }).start();
  const command = await manualsCommand(nomad);
  expect(await host.run(command, { env: { NOMAD_NAMESPACE: 'system' } })).toContain('ACLs are off');
  await until('all report', async () => Object.keys(await reported(nomad, 'default')).length === 2);
  const controllers = await running(nomad, 'allocgc-controller');
  expect(controllers.map(({ Namespace }) => Namespace)).toEqual(['system', 'system']);
  expect(await host.run([...ALLOCGC, 'doctor', '--reporter', 'nomad'])).toMatch(/^ok +reporting +ACLs are off/m);
});
