import { expect, test } from '@jest/globals';
import { wantedLeaks } from '../../../pkg/fleet/leak-objects.ts';
import { EMPTY_LEDGER, type Status } from '../../../pkg/model/ledger.ts';
import { withFleet } from '../../../pkg/report/advice.ts';

const AT = '2026-01-01T00:00:00.000Z';

test.each([
  ['plain "text"', 'plain "text"'],
  ['a\\nb', 'a\\nb'],
  ['a\nb', 'a\\u000ab'],
  ['\\"\u001b[2J', '\\"\\u001b[2J'],
  ['a\u009bb', 'a\\u009bb'],
  ['a\u202eb', 'a\\u202eb'],
])('a resource whose detail is %j is stored with no control in it', (detail, shown) => {
  const status: Status = {
    phase: 'Held',
    reason: 'Terminated',
    because: 'OperatorHold',
    message: 'it has ended',
    firstSeen: AT,
    since: AT,
    resources: [{ kind: 'container', id: 'one', detail }],
    shadows: [],
  };
  const owners = { 'nomad/one': { owner: { source: 'nomad', id: 'one' }, statuses: [status] } };
  const { leaks } = wantedLeaks(
    'node',
    { ...EMPTY_LEDGER, owners },
    { most: 1, fit: (all) => [...all], commandsFor: (_, id) => withFleet('node', id) },
  );
  expect(leaks[0].status.resources[0].detail).toBe(shown);
});
