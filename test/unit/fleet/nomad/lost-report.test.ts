import { expect, test } from '@jest/globals';
import { Heartbeat } from '../../../../pkg/fleet/node-report.ts';
import { nomadStore } from '../../../../pkg/fleet/nomad/store.ts';
import type { Variables } from '../../../../pkg/fleet/nomad/variables.ts';
import type { Clock } from '../../../../pkg/model/clock.ts';
import { EMPTY_LEDGER } from '../../../../pkg/model/ledger.ts';
import { Time } from '../../../sim/time.ts';
import { VariableServer } from '../../../sim/variables.ts';

const OPTIONS = { node: 'a', nodeId: 'id', mode: 'report', version: '', sources: [], heartbeatMs: 1e6, maxObjects: 1 };

test.each([
  ['a server that has the report spares the leader', { isBehind: false, isPurged: false }, 0],
  ['a server that is behind does not make the report count as lost', { isBehind: true, isPurged: false }, 1],
  ['a report is lost when the leader lacks it too', { isBehind: false, isPurged: true }, 1],
])('%s', async (_, { isBehind, isPurged }, expected) => {
  const server = new VariableServer(new Time());
  const variables = server.client(async () => undefined);
  let [now, leaderAsked] = [0, 0];
  const list: Variables['list'] = async (of) => {
    if (!of.stale) leaderAsked++;
    return of.stale && isBehind ? { index: 1, listed: [] } : variables.list(of);
  };
  const link = nomadStore({ ...variables, list }).link(OPTIONS, { monotonic: () => now } as Clock);
  const heartbeat = new Heartbeat(OPTIONS);
  heartbeat.passed(new Error('blind'), 0);
  const publish = () => link.publish(EMPTY_LEDGER, heartbeat, new AbortController().signal);

  await publish();
  if (isPurged) server.purge('allocgc/reports/id');
  now += 60_000;
  await publish();
  expect({ leaderAsked, isLost: !heartbeat.report() }).toEqual({ leaderAsked: expected, isLost: isPurged });
});
