import { expect, test } from '@jest/globals';
import { harmDone, livesOf, requestsLost } from '../../soak/checks.ts';

const wanted = [{ id: 'a1', job: 'sharer', address: '10.0.0.2' }];
const lives = livesOf([
  { at: 1000, wanted },
  { at: 5000, wanted },
  { at: 6000, wanted: [] },
]);

test.each([
  ['a live allocation', 3000, 'a1', 'x', 1],
  ['its address', 3000, 'b2', '/var/lib/cni/networks/nomad/10.0.0.2', 1],
  ['its volume', 3000, 'b2', '/csi/staging/shared/rw', 1],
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
