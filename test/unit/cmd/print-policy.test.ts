import { expect, test } from '@jest/globals';
import type { Invocation } from '../../../cmd/allocgc/invocation.ts';
import { policyText } from '../../../cmd/allocgc/print-policy.ts';
import { loadConfig } from '../../../pkg/config/load.ts';

function printed(printPolicy: true | string, forController = false, fleetNamespace = 'ops'): Promise<string> {
  const config = loadConfig({ fleetNamespace }, {});
  const call: Invocation = { config, options: { printPolicy }, forController, owners: [], flags: [], version: '0' };
  return policyText(call);
}

test.each([true, 'nomad'] as const)("--print-policy %s is the agent's policy, or the controller's", async (word) => {
  expect(await printed(word)).toBe(await printed('agent'));
  expect(await printed(word, true)).toBe(await printed('controller'));
});

test.each(['agent', 'controller'])("the %s's block for the fleet repeats its rights on workloads", async (role) => {
  const blocks = [...(await printed(role)).matchAll(/^namespace "(.+)" \{\n +capabilities = (.+)/gm)];
  expect(blocks.map(([, name]) => name)).toEqual(['*', 'ops']);
  expect(blocks[1][2]).toBe(blocks[0][2]);
});

test.each(['*', 'a" { policy = "write" } namespace "b', 'ops\n', '', 'a'.repeat(129)])(
  'the namespace %j never reaches a policy',
  (name) => expect(() => printed('agent', false, name)).toThrow(/--fleet-namespace.*is not a Nomad namespace/s),
);

test('a wrong role is refused, and the error names the right ones', async () => {
  await expect(printed('admin')).rejects.toThrow('"admin" is not agent, controller, operator, nomad or consul');
  await expect(printed('operator', true)).rejects.toThrow('Leave out --controller');
});
