import { rmSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit, sweep } from '../../lab/allocgc.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import type { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { STACK } from '../../lab/stack.ts';
import { until } from '../../lab/wait.ts';

const losses: Record<string, (nomad: Nomad, host: LabHost) => Promise<unknown>> = {
  'restored from an older snapshot': (nomad, host) =>
    nomad.cli('operator', 'snapshot', 'restore', host.file('older.snap')),
  async 'rebuilt blank at the old address'(nomad, host) {
    await nomad.servers.get(host)!.stop('KILL');
    rmSync(host.file('server'), { recursive: true });
    await nomad.startServer();
    await nomad.leader();
  },
};

for (const [how, lose] of Object.entries(losses)) {
  scenario(`a live allocation outlasts servers that were ${how}, until sweep names it`, async (lab) => {
    const { host, nomad } = await lab.node();
    await nomad.nodeIs('ready');
    await nomad.cli('operator', 'snapshot', 'save', host.file('older.snap'));
    const id = await nomad.runWeb('web', 8080);
    const whole = await inventory(host, id);
    const agent = await Agent.start(host);

    await lose(nomad, host);
    await expect(nomad.allocation(id)).rejects.toThrow('alloc not found');
    // Rebuilt servers of Nomad 1.11 refuse the identity that the old ones gave the client, so they stay strangers.
    if (how.startsWith('rebuilt') && STACK.name === 'today') {
      await until('the agent is blind', () => agent.logLines().some(({ blind }) => blind === 'OtherCluster'));
    } else await agent.sees(id, 'Reported Supervised');

    // Now the client lets go too, and the index catches up. Only the ledger knows that the servers are wrong.
    await nomad.loseClientState();
    for (const name of ['a', 'b', 'c']) await nomad.runWeb(name, 9000 + name.charCodeAt(0), { others: [] });
    expect((await agent.sees(id, 'Held Forgotten')).message).toContain('the servers have lost state');
    await agent.passes(4);
    expect(await inventory(host, id)).toEqual(whole);
    expect(await host.answer(8080)).toBe(id);
    expect(audit(host)).toEqual([]);

    expect((await sweep(host, [id])).status).toBe(0);
    expect(await kindsLeft(host, id)).toEqual([]);
  });
}

scenario('a failed allocation that may not be rescheduled is Held as the only copy', async (lab) => {
  // Only on 1.5.0 does a failed allocation go on serving.
  const { host, nomad } = await lab.node({ version: '1.5.0' });
  const id = await nomad.runWeb('web', 8080, { group: { ReschedulePolicy: { Attempts: 0, Unlimited: false } } });
  await nomad.failRestore(id);
  const swept = await sweep(host);
  expect([swept.status, swept.states]).toEqual([2, { [id]: 'Held Terminated' }]);
  expect(swept.of(id).message).toContain('nothing has replaced it');
  expect(await host.answer(8080)).toBe(id);
});

scenario("a stopped allocation's directory outlasts an older snapshot, until sweep names it", async (lab) => {
  const { host, nomad } = await lab.node();
  await nomad.cli('operator', 'snapshot', 'save', host.file('older.snap'));
  const id = await nomad.runWeb('web', 8080);
  const file = host.write(`${nomad.dataDir}/alloc/${id}/alloc/data/file`, 'precious');
  await nomad.stopJob('web');
  await until('the client has cleared up', async () => (await kindsLeft(host, id)).length === 0);
  const flags = ['--collect', 'default,directory', '--nomad-data-dir', nomad.dataDir];
  expect((await sweep(host, flags)).status).toBe(0);

  // A running client would delete the directory itself, once it believed the servers.
  await nomad.client.stop('KILL');
  await nomad.cli('operator', 'snapshot', 'restore', host.file('older.snap'));
  await expect(nomad.allocation(id)).rejects.toThrow('alloc not found');
  const held = await sweep(host, flags);
  expect([held.status, held.of(id).releases, host.exists(file)]).toEqual([2, ['IndexRewound'], true]);

  expect((await sweep(host, [...flags, id])).status).toBe(0);
  expect(host.exists(file)).toBe(false);
});
