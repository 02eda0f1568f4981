import { expect } from '@jest/globals';
import { Agent, allocgc, audit, scan, sweep } from '../../lab/allocgc.ts';
import { Consul, CONSUL, consulService } from '../../lab/consul.ts';
import { startDocker } from '../../lab/docker.ts';
import { inventory } from '../../lab/inventory.ts';
import { scriptJob, seconds, SURVIVES } from '../../lab/jobs.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const CHECKED = { Checks: [{ Type: 'tcp', Interval: seconds(1), Timeout: seconds(1) }] };
const idle = (name: string) =>
  scriptJob(name, 'raw_exec', 'exec sleep 3600', { Services: [consulService(name, { PortLabel: '' })] });

scenario("a purged node's Consul services go, and a neighbour's and another cluster's stay", async (lab) => {
  const [host, next, far] = [await lab.host(), await lab.host(), await lab.host()];
  const [consul] = await Promise.all([new Consul(host).start(), startDocker(host)]);
  const nomad = await new Nomad(host, { consul: consul.forNomad }).start();
  host.env.ALLOCGC_NOMAD_DATA_DIR = nomad.dataDir;
  const group = { Services: [consulService('web', CHECKED)], ShutdownDelay: seconds(4) };
  const web = await nomad.runWeb('web', 8080, { group, others: [] });
  const [parent] = await until('it is registered', async () =>
    (await consul.services(web))[0] ? consul.services(web) : undefined,
  );
  expect((await scan(host)).status).toBe(0);

  // A live neighbour in the same cluster, with a Consul agent of its own.
  const nextConsul = await consul.agentOn(next);
  const neighbour = new Nomad(next, { consul: nextConsul.forNomad }, [host]);
  await neighbour.startClient();
  await nomad.client.stop('KILL');
  await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
  await nomad.stopJob('web');
  const live = await nomad.run(idle('live'));

  // The lab has no Envoy, so the sidecars are registered as Nomad would register them. One has lost its parent.
  const Proxy = { DestinationServiceName: 'web' };
  for (const ID of [`${parent}-sidecar-proxy`, `_nomad-task-${web}-group-web-api-http-sidecar-proxy`]) {
    const sidecar = { ID, Name: 'web-sidecar-proxy', Kind: 'connect-proxy', Port: 21000, Proxy };
    await consul.api('PUT', '/v1/agent/service/register', { ...sidecar, Check: { TTL: '1h' } });
  }
  await consul.api('PUT', '/v1/agent/service/register', { ID: `operators-${web}`, Name: 'database' });

  // A running client removes every service of Nomad's that it does not know, once it has run for a minute.
  const other = await new Nomad(far, { consul: { address: `${host.ip}:8500` } }).start();
  const foreign = await other.run(idle('foreign'));
  await until('it is registered', async () => (await consul.catalog(foreign)).length > 0);
  await other.client.stop('KILL');
  await until('so is the neighbour', async () => (await consul.catalog(live, next.name)).length > 0);
  expect(await consul.services(`_nomad-task-${web}`)).toHaveLength(3);

  expect((await allocgc(host, ['hold', web])).status).toBe(0);
  const held = await sweep(host);
  expect(held.states).toEqual({ [web]: 'Held NodeDeleted', [foreign]: 'Reported Unproven' });
  expect(held.of(web).message).not.toContain('--controller');
  expect(await consul.services(`_nomad-task-${web}`)).toHaveLength(3);
  await allocgc(host, ['release', web]);
  expect((await allocgc(host, ['sweep', '--dry-run'])).stdout).toMatch(/remove service[^]*shutdown delay[^]*stop /);

  const swept = await sweep(host);
  expect([swept.status, swept.states[web]]).toEqual([0, 'Collected NodeDeleted']);
  const [first, second] = audit(host);
  expect([first.step, second.step]).toEqual(['deregister', 'stop']);
  expect(Date.parse(second.time) - Date.parse(first.time)).toBeGreaterThanOrEqual(4000);
  await until('the catalog follows', async () => (await consul.catalog(`_nomad-task-${web}`)).length === 0);
  expect(await consul.api('GET', '/v1/agent/checks')).toEqual({});

  const after = await sweep(host, [foreign]);
  expect([after.status, after.states]).toEqual([0, { [foreign]: 'Reported Unproven' }]);
  expect(await consul.services()).toEqual([expect.stringContaining(foreign), `operators-${web}`]);
  expect(await consul.catalog(live, next.name)).toHaveLength(1);
});

scenario('a Consul that is down or refuses the token holds up nothing but its services', async (lab) => {
  const host = await lab.host();
  await startDocker(host);
  await host.run([CONSUL, 'tls', 'ca', 'create']);
  await host.run([CONSUL, 'tls', 'cert', 'create', '-server']);
  await host.run([CONSUL, 'tls', 'cert', 'create', '-cli']);
  const config = {
    ports: { dns: -1, https: 8501 },
    addresses: { http: '0.0.0.0 unix:///run/consul.sock' },
    verify_incoming_https: true,
    ca_file: host.file('consul-agent-ca.pem'),
    cert_file: host.file('dc1-server-consul-0.pem'),
    key_file: host.file('dc1-server-consul-0-key.pem'),
  };
  const consul = await new Consul(host, { acl: true, config }).start();
  const nomad = await new Nomad(host, { consul: consul.forNomad }).start();
  host.env.ALLOCGC_NOMAD_DATA_DIR = nomad.dataDir;
  const web = await nomad.runWeb('web', 8080, { group: { Services: [consulService('web')], ...SURVIVES }, others: [] });
  await until('it is registered', async () => (await consul.services(web)).length > 0);

  const policy = (await allocgc(host, ['doctor', '--print-policy', 'consul'])).stdout;
  const writer = host.write('/run/consul-token', `${await consul.tokenFor('allocgc', policy)}\n`);
  const reader = { CONSUL_HTTP_TOKEN: await consul.tokenFor('reader', policy.replace('"write"', '"read"')) };
  const env = {
    CONSUL_HTTP_ADDR: `https://${host.ip}:8501`,
    CONSUL_HTTP_TOKEN_FILE: writer,
    CONSUL_CACERT: config.ca_file,
    CONSUL_CLIENT_CERT: host.file('dc1-cli-consul-0.pem'),
    CONSUL_CLIENT_KEY: host.file('dc1-cli-consul-0-key.pem'),
    CONSUL_TLS_SERVER_NAME: 'server.dc1.consul',
  };
  const doctor = async (variables: Record<string, string>) =>
    /^(\w+) +consul +(.*)/m
      .exec((await allocgc(host, ['doctor'], { env: variables })).stdout)
      ?.slice(1)
      .join(': ');
  expect(await doctor(env)).toMatch(/^ok/);
  expect(await doctor({ CONSUL_HTTP_ADDR: 'unix:///run/consul.sock', CONSUL_HTTP_TOKEN_FILE: writer })).toMatch(/^ok/);
  expect(await doctor({ ...env, CONSUL_CACERT: '' })).toMatch(/^failed.*CONSUL_CACERT/);
  expect(await doctor(reader)).toBe('failed: the token cannot deregister every service');
  expect(await doctor({})).toMatch(/^failed.*hides its services/);
  const refused = await scan(host, [], { env: { CONSUL_HTTP_TOKEN: 'revoked' } });
  expect([refused.status, refused.stderr]).toEqual([1, expect.stringMatching(/consul: blind: .*refuses the token/)]);

  await nomad.client.stop('KILL');
  await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
  await nomad.stopJob('web', true);
  await nomad.forget(web);
  const collect = ['--collect', 'default,directory'];
  const readOnly = await sweep(host, [web, ...collect], { env: reader });
  expect([readOnly.status, readOnly.of(web).phase]).toEqual([2, 'Failed']);
  expect(readOnly.of(web).message).toMatch(/deregister failed: Consul refuses the token/);
  expect(await inventory(host, web)).toEqual({});
  expect(await consul.services(web)).toHaveLength(1);

  // Now only the ledger knows that the allocation ran here.
  expect((await scan(host, ['--state-dir', host.file('empty')], { env })).states).toEqual({
    [web]: 'Reported Unproven',
  });
  await consul.daemon.stop();
  const agent = await Agent.start(host, undefined, { env });
  await agent.passes(2);
  expect(await agent.metric('blind', 'source="consul"')).toBe(1);
  expect(await agent.metric('blind', 'source="nomad"')).toBe(0);
  expect(await agent.metric('leaked_resources', 'kind="service"')).toBe(1);
  expect(await agent.get('/readyz')).toBeDefined();
  await consul.start();
  await agent.sees(web, `Collected ${readOnly.of(web).reason}`);
  expect(await consul.services(web)).toEqual([]);
  expect(await agent.metric('blind', 'source="consul"')).toBe(0);
});
