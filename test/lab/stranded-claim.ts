import { expect } from '@jest/globals';
import { scan, sweep } from './allocgc.ts';
import { Plugin, withVolume } from './csi.ts';
import type { Lab } from './lab.ts';
import { until } from './wait.ts';

/** A purged node that still claims a volume, with the commands that the controller's report gives for it. */
export async function strandedClaim(lab: Lab) {
  const { host, nomad } = await lab.node();
  const plugin = await Plugin.start(nomad);
  await plugin.addVolume('data');
  const id = await nomad.runWeb('web', 8080, withVolume('data'));
  expect(await scan(host, ['--controller'])).toMatchObject({
    status: 0,
    states: {},
    stderr: expect.stringContaining('1 wanted'),
  });
  await nomad.client.stop('KILL');
  await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
  await until('it is lost', async () => (await nomad.allocation(id)).ClientStatus === 'lost');
  const claims = async () => Object.keys((await nomad.api('GET', '/v1/volume/csi/data')).WriteAllocs ?? {});
  const owner = `${id}/data`;
  const found = await sweep(host, ['--controller']);
  expect([found.status, found.states, await claims()]).toEqual([0, { [owner]: 'Reported NodeDeleted' }, [id]]);
  const commands = [...found.of(owner).message.matchAll(/`nomad ([^`]+)`/g)].map(([, words]) => words.split(' '));
  return { host, nomad, plugin, owner, claims, commands };
}
