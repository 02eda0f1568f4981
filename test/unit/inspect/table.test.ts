import { expect, test } from '@jest/globals';
import { renderTable } from '../../../pkg/inspect/table.ts';
import { paused } from '../../../pkg/reconcile/operator-commands.ts';
import { leaksOf } from '../../../pkg/report/leak.ts';
import { KINDS } from '../../../scripts/crds.ts';
import { makePass, orphan, running, say } from '../given.ts';

test('kubectl and the terminal show a leak under the same owner and workload', async () => {
  const { world, first } = await running([{ name: 'web' }]);
  orphan(world, first);
  await makePass(world);
  const { ledger } = world.lastLook!;
  const [leak] = leaksOf('node', ledger);
  const [owner, namespace, workload] = ['Owner', 'Namespace', 'Workload'].map((heading) => {
    const { jsonPath } = KINDS[0].columns.find(({ name }) => name === heading)!;
    return jsonPath
      .split('.')
      .slice(1)
      .reduce<unknown>((value, key) => (value as Record<string, unknown>)[key], leak);
  });
  const inKubectl = [owner, `${namespace}/${workload}`];
  expect(inKubectl).toEqual([first.id.slice(0, 8), 'default/web.app[0]']);
  expect(renderTable([leak], false, 0).split('\n')[1].split(/ +/).slice(0, 2)).toEqual(inKubectl);
});

test('the line beneath a held leak begins with the name of the hold', async () => {
  const { world, first } = await running();
  orphan(world, first);
  await say(world, paused);
  await makePass(world);
  const lines = renderTable(leaksOf('node', world.lastLook!.ledger), false, 0).split('\n');
  expect(lines[2]).toMatch(/^ {2}Paused: /);
});
