import { describe, expect, test } from '@jest/globals';
import { Reporter } from '../../../pkg/fleet/reporter.ts';
import { WakeTimer } from '../../../pkg/reconcile/wake-timer.ts';
import { EPOCH } from '../../sim/servers.ts';
import { QUIET, REPORTING } from '../../sim/world.ts';
import { led } from '../cluster/given.ts';
import { MINUTE } from '../given.ts';

describe('a silent agent', () => {
  async function reporting() {
    const { cluster, deleted } = await led();
    const { time, api } = cluster;
    const clock = {
      wall: () => EPOCH - 86_400_000 + time.now,
      monotonic: () => time.now,
      after: time.after.bind(time),
      random: cluster.random,
    };
    const agent = new Reporter(
      api.store(async () => undefined),
      { ...REPORTING, sources: ['nomad'] },
      clock,
      QUIET,
    );
    void agent.start(new WakeTimer(clock), new AbortController().signal);
    const pass = (ms: number) => (agent.listener.passed!(new Error('blind'), 0), deleted(ms));
    const conditions = () =>
      api.objects.get('nodereports/node')?.status.conditions.map(({ type, reason }) => `${type} ${reason}`);
    return { cluster, pass, deleted, conditions };
  }

  test('is marked after three heartbeats, whatever its clock says, and only its next pass undoes that', async () => {
    const { cluster, pass, deleted, conditions } = await reporting();
    cluster.api.hasNode = () => true;
    for (let i = 0; i < 10; i++) await pass(5 * MINUTE);
    await deleted(9 * MINUTE);
    expect(conditions()).toEqual(['Ready Error']);
    await deleted(3 * 60 * MINUTE);
    expect(conditions()).toEqual(['Ready AgentSilent', 'Stale AgentSilent']);
    await pass(MINUTE);
    expect(conditions()).toEqual(['Ready Error']);
  });

  test('loses its objects once its node has long been gone', async () => {
    const { pass, deleted, conditions } = await reporting();
    await pass(70 * MINUTE);
    expect(conditions()).toEqual(['Ready NodeGone', 'Stale NodeGone']);
    await deleted(10 * MINUTE);
    expect(conditions()).toBeUndefined();
  });
});
