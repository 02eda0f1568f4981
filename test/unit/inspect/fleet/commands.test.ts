import { expect, test } from '@jest/globals';
import { findInFleet } from '../../../../pkg/inspect/fleet/explanation.ts';
import { approvalFor, holdsFor } from '../../../../pkg/inspect/fleet/recipients.ts';
import { commandUptake, switchUptake, uptakeLine, uptakeRemarks } from '../../../../pkg/inspect/fleet/uptake.ts';
import { ID, nodeOf, NOW, TIME, viewOf } from './given.ts';

const agent = nodeOf('h1', { statuses: [{ phase: 'Held', because: 'Brake', releases: ['Brake'] }] });
const controller = (status = {}) => nodeOf('controller', { isController: true, statuses: [status] });
const collected = nodeOf('h1', { statuses: [{ phase: 'Collected' }] });

test('an approval names the verdict and the holds that the report shows', () => {
  expect(approvalFor(ID, viewOf(agent)).command).toMatchObject({
    shown: { verdict: 'Forgotten', releases: ['Brake'], firstSeen: TIME },
  });
});

test('an approval needs --node only if it could approve two leaks', () => {
  expect(() => approvalFor(ID, viewOf(controller(), agent))).toThrow(/on controller, h1\. Choose one with --node/);
  expect(approvalFor(ID, viewOf(controller({ phase: 'Held', because: 'AgentHold' }), agent)).node).toBe(agent);
  expect(approvalFor(ID, viewOf(controller(), collected)).node.name).toBe('controller');
});

test.each([
  [{ phase: 'Reported', reason: 'Unproven' }, /it is a finding/],
  [{ because: 'NotCollected' }, /does not change --collect/],
  [{ phase: 'Held', because: 'AgentHold' }, /does not end the hold/],
])('an approval of %j is refused', (status, why) => {
  expect(() => approvalFor(ID, viewOf(controller(status)))).toThrow(why);
});

test('a hold goes once to each node that has something left of the owner', () => {
  const twice = nodeOf('h2', { statuses: [{ phase: 'Reported' }, { phase: 'Reported', reason: 'Unproven' }] });
  const holds = holdsFor('hold', ID.slice(0, 4), viewOf(controller(), collected, twice));
  expect(holds.map(({ node }) => node.name)).toEqual(['controller', 'h2']);
  expect(() => holdsFor('hold', ID, viewOf(collected))).toThrow(/collected already/);
  expect(() => holdsFor('hold', 'ffff', { ...viewOf(agent), isNarrowed: true })).toThrow(/no report lists/);
});

test('a hold that came too late is refused, and a leak that is missing for a moment is waited for', () => {
  const hold = { action: 'hold', owner: { source: 'nomad', id: ID } } as const;
  expect(commandUptake(hold, agent, collected).is).toBe('refused');
  expect(commandUptake(hold, agent, nodeOf('h1')).isOpen).toBe(true);
});

test('only a report that shows the switch, and no earlier setting of it, has taken it up', () => {
  const set = { isOn: true, at: TIME };
  const { counts } = agent.report!.status;
  const nodes = [
    nodeOf('new', { says: { fleet: { pause: set } } }),
    nodeOf('controller', { isController: true, says: { fleet: { pause: set } } }),
    nodeOf('earlier', { says: { fleet: { pause: { isOn: true, at: '2029-01-01T00:00:00.000Z' } } } }),
    nodeOf('slow'),
    nodeOf('old', { says: { counts: { ...counts, forgotten: undefined } } }),
  ];
  const answers = nodes.map((node) => ({ node, ...switchUptake('pause', set, node, NOW) }));
  expect(uptakeLine(answers)).toBe('taken up by 1 of 4 agents and 1 of 1 controller');
  expect(uptakeRemarks(answers)).toEqual([
    'not yet taken up on earlier, slow: it has not answered',
    expect.stringMatching(/on old: its release does not know/),
  ]);
  expect(switchUptake('pause', { isOn: false, at: '2029-06-01T00:00:00.000Z' }, nodes[0], NOW).is).toBe('refused');
});

test('an address is found as a whole, and a leak hides a finding with the same port', () => {
  const resources = [{ kind: 'ip-lease', id: '/run/cni/nomad/172.26.64.21', detail: 'in network nomad' }];
  const leaking = nodeOf('h1', { statuses: [{ resources, ports: [80] }] });
  const view = viewOf(leaking, nodeOf('h2', { statuses: [{ phase: 'Reported', ports: [80] }] }));
  expect(findInFleet({ is: 'ip', title: '', address: '172.26.64.21' }, view)).toMatchObject([{ node: leaking }]);
  expect(findInFleet({ is: 'ip', title: '', address: '172.26.64.2' }, view)).toEqual([]);
  expect(findInFleet({ is: 'port', title: '', port: 80 }, view)).toMatchObject([{ node: leaking }]);
});
