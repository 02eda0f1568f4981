import { expect } from '@jest/globals';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import type { Check } from '../../../pkg/model/check.ts';
import { AGENT_POLICY } from '../../../pkg/source/nomad/policy.ts';
import { Agent, ALLOCGC, allocgc, EAGER } from '../../lab/allocgc.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const FLEET = ['--fleet-namespace', 'ops'];
const REPORTING = ['--reporter', 'nomad', ...FLEET];

scenario('each printed policy allows its own work on the fleet and no other, and doctor checks that', async (lab) => {
  const { host, nomad } = await lab.node({ version: '1.11.3', secure: true });
  await nomad.api('POST', '/v1/namespace/ops', { Name: 'ops' });
  const printed = (role: string) => host.run([...ALLOCGC, 'doctor', '--print-policy', role, ...FLEET]);
  const rules = {
    agent: await printed('agent'),
    controller: await printed('controller'),
    operator: await printed('operator'),
  };
  const agent = await nomad.tokenFor('agent', rules.agent);
  const controller = await nomad.tokenFor('controller', rules.controller);
  const operator = await nomad.tokenFor('operator', rules.operator);
  const under = (NOMAD_TOKEN: string) => ({ env: { ...nomad.tlsEnv, NOMAD_TOKEN } });
  const may = async (token: string, ...args: string[]) => {
    const { status, stderr } = await host.attempt([nomad.binary, ...args], under(token));
    if (status !== 0) expect(stderr).toContain('403');
    return status === 0;
  };
  const doctor = async (token: string, ...args: string[]) => {
    const { stdout } = await allocgc(host, ['doctor', '-o', 'json', ...REPORTING, ...args], under(token));
    const checks: Check[] = JSON.parse(stdout).items;
    expect(checks.map(({ name }) => name)).toContain('reporting');
    return checks.flatMap(({ result, name, message }) => (result === 'ok' ? [] : `${result} ${name}: ${message}`));
  };

  expect([await doctor(agent), await doctor(controller, '--controller')]).toEqual([[], []]);
  expect(await doctor(await nomad.tokenFor('released', AGENT_POLICY))).toEqual([
    expect.stringMatching(
      /^failed reporting: cannot read allocgc\/control.*--print-policy agent --fleet-namespace ops/,
    ),
  ]);
  expect(await doctor(await nomad.tokenFor('mute', rules.agent.replace('"write"', '"read"')))).toEqual([
    expect.stringContaining(`failed reporting: cannot write ${PATHS.reports}${nomad.nodeId}`),
  ]);
  expect(await doctor(await nomad.tokenFor('both', rules.agent + rules.operator))).toEqual([
    expect.stringMatching(/^warning reporting: the agent's token can write allocgc\/commands\/\S+, allocgc\/control,/),
  ]);
  expect(await doctor(agent, '--controller')).toContainEqual(
    expect.stringMatching(/^failed reporting: .*--print-policy controller/),
  );
  expect(await nomad.api('GET', '/v1/vars?namespace=*')).toEqual([]);

  // A block for the fleet's namespace hides the block for all namespaces.
  const unrepeated = await nomad.tokenFor('unrepeated', rules.agent.replace(/(?<="ops" \{\n).*/, ''));
  const listing = (token: string) =>
    host.run([nomad.binary, 'operator', 'api', '-X', 'GET', '/v1/allocations?namespace=ops'], under(token));
  expect(await Promise.all([agent, controller, unrepeated, operator].map(listing))).toEqual(
    ['[]', '[]', 'Permission denied', 'Permission denied'].map((text) => expect.stringContaining(text)),
  );

  const paths = {
    report: `${PATHS.reports}a`,
    commands: `${PATHS.commands}a`,
    control: PATHS.control,
    created: PATHS.created,
    lock: `${PATHS.leaders}a`,
    other: 'nomad/jobs/web',
  };
  const rightsOf = async (token: string) => {
    const rights: Record<string, string> = {};
    for (const [name, path] of Object.entries(paths)) {
      await nomad.api('PUT', `/v1/var/${path}?namespace=ops`, { Items: { version: '1' } });
      const allowed = [
        (await may(token, 'var', 'get', '-namespace=ops', path)) && 'read',
        (await may(token, 'var', 'put', '-force', '-namespace=ops', path, 'version=1')) && 'write',
        (await may(token, 'var', 'purge', '-namespace=ops', path)) && 'destroy',
      ].filter(Boolean);
      if (allowed.length > 0) rights[name] = allowed.join(' ');
      await nomad.api('DELETE', `/v1/var/${path}?namespace=ops`);
    }
    return rights;
  };
  const [rw, all] = ['read write', 'read write destroy'];
  expect(await rightsOf(agent)).toEqual({ report: 'write', commands: 'read', control: 'read', created: rw });
  expect(await rightsOf(controller)).toEqual({ report: all, commands: 'read', control: rw, created: rw, lock: rw });
  expect(await rightsOf(operator)).toEqual({ report: 'read destroy', commands: all, control: rw });

  const node = await Agent.start(host, [...EAGER, ...REPORTING], under(agent));
  await Agent.serve(host, ['controller', '--listen', '127.0.0.1:9754', ...REPORTING], 9754, under(controller));
  const nodes = () => host.run([...ALLOCGC, 'nodes', ...FLEET], under(operator));
  await until('the controller reports', async () => (await nodes()).includes('allocgc-controller'));
  const refused = await allocgc(host, ['pause', '--fleet', ...FLEET], under(agent));
  expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining('--print-policy operator')]);
  await host.run([...ALLOCGC, 'pause', '--fleet', '--reason', 'restore', ...FLEET], under(operator));
  await until('the agent is paused', async () => (await doctor(agent)).length > 0);
  const paused = [expect.stringMatching(/^warning fleet: the fleet was paused .*\(restore\)/)];
  await node.daemon.stop('TERM');
  expect([await doctor(agent), await doctor(controller, '--controller')]).toEqual([paused, paused]);
});
