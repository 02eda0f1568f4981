import { expect, test } from '@jest/globals';
import { harmDone, livesOf, partsLost, requestsLost } from '../../soak/checks.ts';
import { actedTogether, type Replica, reportAstray } from '../../soak/fleet-checks.ts';
import { growthOf } from '../../soak/growth.ts';

const wanted = [{ id: 'a1', job: 'sharer', address: '10.0.0.2', running: true }];
const lives = livesOf([
  { at: 1000, wanted },
  { at: 5000, wanted },
  { at: 6000, wanted: [] },
]);

test.each([
  ['a live allocation', 3000, 'a1', 'x', 1],
  ['its address', 3000, 'b2', '/var/lib/cni/networks/nomad/10.0.0.2', 1],
  ['its volume', 3000, 'b2', '/csi/staging/default/shared/rw', 1],
  ['another address', 3000, 'b2', '/var/lib/cni/networks/nomad/10.0.0.20', 0],
  ['an allocation that has ended', 7000, 'a1', 'x', 0],
])("the soak's check of a step against %s", (_, at, owner, id, complaints) => {
  const record = { time: new Date(at).toISOString(), step: 'lease', owner: { id: owner }, resources: [{ id }] };
  expect(harmDone([record], lives)).toHaveLength(complaints);
});

test("the soak counts a failed request between two answers of one allocation, and not one between two allocations' answers", () => {
  const lost = (...answers: string[]) =>
    requestsLost(
      answers.map((answer, at) => ({ at, port: 8084, answer })),
      [],
    ).length;
  expect([lost('a', '', 'a'), lost('a', '', 'b')]).toEqual([1, 0]);
});

const time = (at: number) => new Date(at).toISOString();
const stepAt = (at: number, id = 'b2') => ({ time: time(at), step: 'deregister', owner: { id }, resources: [] });

test.each([
  ['while it is wanted', 90_000, undefined, [], 1],
  ['just before it ends', 15_000, undefined, [], 0],
  ['after the soak broke it', 90_000, 8000, [], 0],
  ['before the soak broke it', 90_000, 20_000, [], 1],
  ["in Docker's restart", 90_000, undefined, [{ from: 8000, to: 30_000 }], 0],
  ["when it began after Docker's restart did", 90_000, undefined, [{ from: 500, to: 2000 }], 1],
])("the soak's check of an allocation that loses a rule %s", (_, to, brokenAt, outages, complaints) => {
  const looks = [3, 2].map((count, i) => ({ at: 5000 * (i + 1), part: 'nftables rules', counts: { a1: count } }));
  const broken = new Map(brokenAt ? [['a1', brokenAt]] : []);
  expect(partsLost(looks, [{ ...lives[0], to }], broken, outages)).toHaveLength(complaints);
});

test.each([
  ['one follows the other', [4000], 3000, 'h2_x', []],
  ['their terms overlap', [6000], 3000, 'h2_x', ['both controllers led']],
  ['one acts after it was frozen', [4000], 4500, 'h2_x', ['did not lead']],
  ['one acts while the store names the other', [4000], 3000, 'h3_x', ['did not lead']],
])("the soak's check of two controllers when %s", (_, cuts, actsAt, holder, complaints) => {
  const leads = (at: number) => ({ time: time(at), msg: 'this replica is the leader' });
  const replicas: Replica[] = [
    { host: 'h2', cuts, log: [leads(1000), { time: time(actsAt), audit: stepAt(actsAt) }] },
    { host: 'h3', cuts: [], log: [leads(5000)] },
  ];
  const sightings = [2000, 4800].map((at) => ({ at, holder }));
  expect(actedTogether(replicas, sightings)).toEqual(complaints.map((text) => expect.stringContaining(text)));
});

test.each([
  ['follows the node', 3000, { b2: 'Collected' }, []],
  ['is old', 400_000, { b2: 'Collected' }, ['the report was from']],
  ['misses a removal', 3000, {}, ['never showed b2']],
  ['ends with a leak', 3000, { b2: 'Held' }, ['shows b2 as Held']],
  ['lists a live allocation', 3000, { a1: 'Collected', b2: 'Collected' }, ['a1 as a leak while it was wanted']],
])("the soak's check of a report that %s", (_, at, phases, complaints) => {
  const found = reportAstray([{ at, report: { heartbeat: time(0), phases } }], [stepAt(2000)], lives);
  expect(found).toEqual(complaints.map((text) => expect.stringContaining(text)));
});

test('the soak counts growth after the warm-up, and takes no samples for growth too', () => {
  const grew = (...sizes: number[]) =>
    growthOf(
      'agent',
      sizes.map((residentMB, at) => ({ at, residentMB, descriptors: 20, cpuSeconds: 0 })),
    )[0].grew;
  expect([grew(50, 100, 101, 102, 103, 104), grew(50, 100, 103, 106, 109, 112), grew()]).toEqual([false, true, true]);
});
