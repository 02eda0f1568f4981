import { existsSync, readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { CSI_CALL_MS } from '../../../pkg/model/kinds/storage.ts';
import { Agent, allocgc, audit } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { Plugin, withVolume } from '../../lab/csi.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('pause and hold return while a CSI call hangs, and nothing starts after them', async (lab) => {
  const { host, nomad } = await lab.node();
  const plugin = await Plugin.start(nomad);
  await plugin.addVolume('stuck');
  const stuck = await nomad.runWeb('stuck', 8081, withVolume('stuck'));
  const kept = await nomad.runWeb('kept', 8082, { group: { ShutdownDelay: 20e9 } });

  const mistyped = host.file('alocgc');
  for (const command of [['pause'], ['resume'], ['hold', kept]]) {
    const { status, stdout, stderr } = await allocgc(host, [...command, '--state-dir', mistyped]);
    expect([status, stdout, stderr]).toEqual([1, '', expect.stringContaining('does not exist')]);
  }
  expect(existsSync(mistyped)).toBe(false);

  const agent = await Agent.start(host);
  plugin.misbehave('hang', 'NodeUnpublishVolume', 'stuck');
  await nomad.orphan({ stuck, kept });
  await until('the call hangs', () => plugin.releases().length > 0);
  const isLocked = async () => (await host.attempt(['flock', '--nonblock', '/run/allocgc.lock', 'true'])).status === 1;
  expect([await isLocked(), await host.answer(8082)]).toEqual([true, kept]);

  expect(await allocgc(host, ['pause'])).toMatchObject({ status: 0 });
  const steps = audit(host).length;
  const unknown = await attach(host);
  expect(await allocgc(host, ['hold', unknown.id])).toMatchObject({ status: 0 });
  expect([await isLocked(), plugin.releases().length]).toEqual([true, 1]);

  const refused = await allocgc(host, ['sweep', kept]);
  expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining('this node is paused')]);
  expect(readFileSync(host.file('allocgc/ledger.json'), 'utf8')).not.toContain('approval"');

  await until('the call has timed out', async () => !(await isLocked()), CSI_CALL_MS / 1000 + 30);
  await agent.passes(2);
  expect([audit(host).length, plugin.releases().length, await host.answer(8082)]).toEqual([steps, 1, kept]);

  plugin.behave();
  await allocgc(host, ['resume']);
  await agent.sees(stuck, 'Collected Forgotten');
  await agent.sees(kept, 'Collected Forgotten');
  await agent.sees(unknown.id, 'Held Forgotten');
  expect(await kindsLeft(host, unknown.id)).toContain('rules');
});
