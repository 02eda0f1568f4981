import { expect, test } from '@jest/globals';
import { inKubectl } from '../../../pkg/report/advice.ts';
import { leaksOf } from '../../../pkg/report/leak.ts';

const owner = { source: 'nomad', id: '93a172fc-5e0b-41c6-a3d8-7b1f02c94e6d' };
const patch = (object: string, spec: string) => `kubectl patch ${object} --type merge -p '{"spec":{${spec}}}'`;

function adviceIn(status: object, report?: string) {
  const whole = { message: 'why', resources: [{ kind: 'directory', id: '', detail: '' }], ...status };
  const [leak] = leaksOf(
    'node',
    { owners: { a: { owner, wait: {}, statuses: [whole] } } } as never,
    [],
    report ? (name, id) => inKubectl(name, report, id) : undefined,
  );
  return /`(.*)`/.exec(leak.status.message)?.[1].replace(leak.metadata.name, 'NAME');
}

test.each([
  ['Confirmed', 'NotEnforced', `allocgc sweep ${owner.id}`, patch('leak NAME', '"approved":true')],
  ['Held', 'OnlyCopy', `allocgc sweep ${owner.id}`, patch('leak NAME', '"approved":true')],
  ['Held', 'OperatorHold', 'allocgc release 93a172fc', patch('leak NAME', '"hold":false')],
  ['Held', 'Paused', 'allocgc resume', patch('nodereport node', '"paused":false')],
  [
    'Reported',
    'Finding',
    'allocgc sweep --collect directory',
    expect.stringMatching(/^kubectl exec .* --collect directory$/),
  ],
  ['Held', 'InUse', undefined, undefined],
  ['Suspected', 'Grace', undefined, undefined],
])('the advice on a leak that is %s as %s fits the place where it is read', (phase, because, onNode, inKubectl) => {
  expect([adviceIn({ phase, because }), adviceIn({ phase, because }, 'node')]).toEqual([onNode, inKubectl]);
});

test('an exempt leak gets no command, since none would remove it', () => {
  expect(adviceIn({ phase: 'Reported', because: 'Finding', heldBy: 'Exempt' })).toBeUndefined();
});

test("a record of the controller's is approved in the controller's ledger", () => {
  const resources = [{ kind: 'service', id: '', detail: '' }];
  expect(adviceIn({ phase: 'Held', because: 'Brake', resources })).toBe(`allocgc sweep ${owner.id} --controller`);
});
