import { describe, expect, test } from '@jest/globals';
import { EMPTY_LEDGER, type Status } from '../../../../pkg/model/ledger.ts';
import { RULES } from '../../../../pkg/plan/holds.ts';
import { MAX_OBJECTS, type ReportingAgent } from '../../../sim/cluster/agent.ts';
import { MINUTE, STORES } from '../../given.ts';
import { ledOn } from '../given.ts';

describe.each(STORES)("the agents' reports in the %s store", (store) => {
  const led = ledOn(store);
  const AGENT_HOLD = 'Held Terminated AgentHold';
  const crowd = (agent: ReportingAgent, shown?: Partial<Status>) => {
    for (let i = 0; i < MAX_OBJECTS; i++) agent.show(`0-${i}`, 'Brake', shown);
  };
  const exempt = {
    phase: 'Reported',
    message: RULES.Exempt.check!({ exemptBy: 'job web' } as never, EMPTY_LEDGER, {} as never)!.message,
  } as const;

  test.each([
    ['the brake', 'Brake', {}],
    ['another hold', 'NodeNotReady', {}],
    ["an operator's hold", 'OperatorHold', {}],
    ["an operator's hold on a finding", 'OperatorHold', { phase: 'Reported' }],
    ['an exemption', 'Finding', exempt],
  ] as const)('%s keeps a registration against an approval, and keeps no other', async (_, because, shown) => {
    const { cluster, all, first, end, deleted } = await led([{}, {}]);
    cluster.agentOn('a').show(first.id, because, shown);
    all.forEach(end);
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([['registration 1'], AGENT_HOLD]);
    await cluster.fleet.send('approve', (leaks) => leaks.find(({ spec }) => spec.owner.id === first.id));
    expect(await deleted()).toEqual(['registration 1']);
    cluster.agentOn('a').release(first.id);
    expect(await deleted(MINUTE)).toEqual(['registration 1', 'registration 0']);
  });

  test('a leak that its agent does not hold loses its registration', async () => {
    const { cluster, first, end, deleted } = await led();
    cluster.agentOn('a').show(first.id, 'NotEnforced', { phase: 'Confirmed' });
    end(first);
    expect(await deleted(2 * MINUTE)).toEqual(['registration 0']);
  });

  test('a hold keeps a claim from the detach call', async () => {
    const { cluster, servers, first, deleted } = await led([{ claims: true }], { collect: new Set(['csi-claim']) });
    cluster.agentOn('a').show(first.id, 'Brake');
    servers.state.nodes.delete('a');
    cluster.change(() => servers.update(first, { desired: 'stop', status: 'lost' }));
    expect([await deleted(), cluster.stateOf(`${first.id}/data`)]).toEqual([[], 'Held NodeDeleted AgentHold']);
  });

  test.each<[string, (agent: ReportingAgent, id: string) => unknown]>([
    ['is paused', (agent) => agent.pause(true)],
    ['is blind', (agent) => (agent.isBlind = true)],
    ['is silent', (agent) => agent.crash()],
    ['has holds past --max-objects', (agent, id) => (crowd(agent), agent.show(id, 'Brake'))],
    ['has findings past --max-objects', (agent, id) => (crowd(agent), agent.show(id, 'Finding', exempt))],
  ])("an agent that %s keeps its own node's registrations, and no other's", async (_, make) => {
    const { cluster, all, first, end, deleted } = await led([{}, { node: 'b' }]);
    for (const node of 'ab') cluster.agentOn(node);
    await deleted(5000);
    make(cluster.agentOn('a'), first.id);
    await deleted(20 * MINUTE);
    all.forEach(end);
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([['registration 1'], AGENT_HOLD]);
  });

  test('holds past --max-objects count for a node whose name no agent has', async () => {
    const { cluster, first, end, deleted } = await led();
    const agent = cluster.agentOn('a.example.com');
    crowd(agent);
    agent.show(first.id, 'Brake');
    end(first);
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], AGENT_HOLD]);
  });

  test("a deleted node's silent agent keeps only what it held, or what an operator has told it to hold", async () => {
    const { cluster, servers, all, deleted } = await led([{}, {}, {}]);
    const agent = cluster.agentOn('a');
    agent.show(all[0].id, 'Brake');
    agent.show(all[1].id, 'Grace', { phase: 'Suspected' });
    await deleted(5000);
    agent.crash();
    const node = (await cluster.store.readNodes()).find(({ name }) => name === 'a')!;
    await cluster.store.send(node, [{ action: 'hold', owner: { source: 'nomad', id: all[1].id } }], {});
    await deleted(20 * MINUTE);
    servers.state.nodes.delete('a');
    cluster.change(() => all.forEach((one) => servers.update(one, { desired: 'stop', status: 'lost' })));
    expect(await deleted()).toEqual(['registration 2']);
  });

  test('a pause that its agent has not taken up yet counts', async () => {
    const { cluster, first, end, deleted } = await led();
    cluster.agentOn('a');
    await deleted(5000);
    const node = (await cluster.store.readNodes()).find(({ name }) => name === 'a')!;
    cluster.agentOn('a').crash();
    await cluster.store.send(node, [{ action: 'pause' }], {});
    end(first);
    expect([await deleted(5 * MINUTE), cluster.stateOf(first.id)]).toEqual([[], AGENT_HOLD]);
  });

  test('any pause counts for a deleted node whose name is not known', async () => {
    const { cluster, servers, deleted } = await led([]);
    cluster.agentOn('a').pause(true);
    const one = cluster.place();
    servers.state.nodes.delete('a');
    cluster.change(() => servers.update(one, undefined));
    expect([await deleted(), cluster.stateOf(one.id)]).toEqual([[], 'Held Forgotten AgentHold']);
  });

  test('while they cannot be read, the pass is blind and nothing is deleted', async () => {
    const { cluster, first, end, deleted } = await led();
    cluster.unlistable++;
    end(first);
    expect([await deleted(), cluster.lastLook!.answers[0].judged[0].verdict.reason]).toEqual([[], 'ReportsUnreadable']);
    cluster.unlistable--;
    expect(await deleted()).toEqual(['registration 0']);
  });
});
