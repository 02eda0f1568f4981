import { expect } from '@jest/globals';
import { Agent } from '../../lab/allocgc.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { STACK } from '../../lab/stack.ts';
import { until } from '../../lab/wait.ts';

const cases = [
  [STACK.nomad, 'bridge'],
  // Without a bridge, only 1.5.0 leaks.
  ['1.5.0', 'host'],
  ['1.5.0', 'portmap'],
] as const;

for (const [version, network] of cases) {
  scenario(`run heals a failed restore unattended, with ${network} networking on Nomad ${version}`, async (lab) => {
    const { host, nomad } = await lab.node({ version });
    const old = await nomad.runWeb('web', 8080, { network });
    // An hour's grace: only the short one for a shadowed port lets this end.
    const agent = await Agent.start(host, ['--mode', 'enforce', '--grace', '1h']);

    await nomad.failRestore(old);
    expect(await kindsLeft(host, old)).toContain(network === 'bridge' ? 'rules' : 'containers');

    await agent.sees(old, 'Collected Terminated');
    const replacement = await nomad.awaitAllocation('web', 'running', old);
    await until('the port reaches the replacement', async () => (await host.answer(8080)) === replacement);
    expect(await kindsLeft(host, old)).toEqual([]);
    expect(agent.daemon.log()).toContain('port 8080 still leads to this failed allocation');
  });
}
