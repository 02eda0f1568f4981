import { expect, test } from '@jest/globals';
import { openLeaks } from '../../../pkg/model/ledger.ts';
import { exemptionOf } from '../../../pkg/plan/exemptions.ts';
import { jobNames } from '../../../pkg/source/nomad/record.ts';
import { KUBERNETES } from '../../sim/kubernetes.ts';
import { NOMAD } from '../../sim/scheduler.ts';
import { SWARM } from '../../sim/swarm.ts';
import { EXEMPTIONS } from '../../sim/workload.ts';
import { World } from '../../sim/world.ts';
import { changesDuring, NONE, orphan, running, timeUntilGone } from '../given.ts';

test.each([NOMAD, SWARM, KUBERNETES])(
  '$name: a label exempts an owner whose record has gone, and no other',
  async (scheduler) => {
    const { world, workloads } = await running([{ precious: true }, {}], { exempt: EXEMPTIONS }, scheduler);
    orphan(world, ...workloads);
    await timeUntilGone(world, workloads[1]);
    await world.finish(world.sweep(workloads[0]));
    expect([await changesDuring(world), workloads[0].running]).toEqual([0, true]);
    expect([world.stateOf(workloads[0]), openLeaks(world.lastLook!)]).toEqual(['Reported Forgotten Finding', []]);
  },
);

test.each([{ jobs: ['job1'] }, { namespaces: ['billing'] }])('so does %j', async (exempt) => {
  const { world, workloads } = await running([{}, { port: 8083 }], { exempt: { ...NONE, ...exempt } });
  orphan(world, ...workloads);
  await timeUntilGone(world, workloads[0]);
  expect([await changesDuring(world), workloads[1].running]).toEqual([0, true]);
});

test('a running owner whose job was never seen waits for an approval', async () => {
  const world = new World(1, { exempt: { ...NONE, jobs: ['db'] } });
  const unseen = await world.run();
  orphan(world, unseen);
  world.startAgent();
  expect([await changesDuring(world), world.stateOf(unseen)]).toEqual([0, 'Held Forgotten MaybeExempt']);
  await world.finish(world.sweep(unseen));
  expect(world.node.remainsOf(unseen)).toEqual([]);
});

test.each([
  [{ job: 'backup/periodic-17' }, { jobs: ['backup'] }, 'job backup'],
  [{ job: 'backups' }, { jobs: ['backup'] }, undefined],
  [{ labels: { keep: '' } }, { labels: [{ key: 'keep' }] }, 'label keep'],
  [{ labels: { keep: 'no' } }, { labels: [{ key: 'keep', value: 'yes' }] }, undefined],
  [{ labels: {} }, { labels: [{ key: 'constructor' }] }, undefined],
])('%j under %j is exempt by: %s', (traits, exempt, match) => {
  expect(exemptionOf({ source: 'nomad', id: 'a' }, traits, { ...NONE, ...exempt }, jobNames)).toBe(match);
});
