// plan() by itself: one observation with its verdicts goes in, and the ledger and the work come out.
import { describe, expect, test } from '@jest/globals';
import { EMPTY_LEDGER } from '../../../pkg/model/ledger.ts';
import type { HoldReason } from '../../../pkg/model/reason.ts';
import { DEFAULT_KINDS } from '../../../pkg/model/resource.ts';
import { addressUse } from '../../../pkg/model/use.ts';
import { NO_EXEMPTIONS } from '../../../pkg/plan/exemptions.ts';
import { RULES } from '../../../pkg/plan/holds.ts';
import { plan } from '../../../pkg/plan/plan.ts';

const OWNER = { source: 'any', id: 'a', namespace: 'shop' };
const POLICY = { mode: 'enforce', graceMs: 60_000, maxBackoffMs: 0, collect: new Set([...DEFAULT_KINDS, 'directory']) };

const one = (kind: string, step: string, more = {}) => ({ kind, step, id: kind, detail: '', ...more });
const TASK = one('container', 'container', { live: true });
const LEASE = one('ip-lease', 'lease', { vetoedBy: [addressUse('10.0.0.2')] });
const RULE_SET = one('iptables', 'rules', { ports: [{ port: 8080 }] });
const DIRECTORY = one('directory', 'directory');
const volume = (reason: string) => one('csi-mount', 'unpublish', { needsApproval: { reason, message: 'why' } });

interface Case {
  resources?: object[];
  /** More of the judged owner, of its verdict, of its entry in the ledger, and so on. */
  judged?: object;
  verdict?: object;
  entry?: object;
  ledger?: object;
  policy?: object;
  claims?: object[];
  /** So many more running owners are forgotten with it. */
  others?: number;
}

/** Plans twice, so far apart. Returns the owner's phase with its reason, and the kinds that are to be removed now. */
function planned(given: Case, { elapsedMs = 60_000, approve = false } = {}) {
  const verdict = { is: 'unwanted', reason: 'Forgotten', message: '', spare: [], holds: [], basis: '' };
  const judged = [
    {
      owner: OWNER,
      resources: given.resources ?? [TASK],
      occupants: [],
      verdict: { ...verdict, ...given.verdict },
      ...given.judged,
    },
    ...Array.from({ length: given.others ?? 0 }, (_, n) => ({
      owner: { ...OWNER, id: `other${n}` },
      resources: [TASK],
      occupants: [],
      verdict,
    })),
  ];
  const answers = [{ source: 'any', judged, claims: given.claims ?? [] }];
  const input = { answers, resources: [], outcomes: [], busy: new Set(), approve: new Set(), elapsedMs: 0, wall: '' };
  const ledger = {
    ...EMPTY_LEDGER,
    owners: { 'any/a': { owner: OWNER, statuses: [], ...given.entry } },
    ...given.ledger,
  };
  const policy = { ...POLICY, ...given.policy } as never;
  const first = plan(input as never, ledger, policy);
  const { ledger: after, work } = plan(
    { ...input, elapsedMs, approve: new Set(approve ? ['a'] : []) } as never,
    first.ledger,
    policy,
  );
  const [status] = after.owners['any/a'].statuses;
  const removing = work.find(({ owner }) => owner.id === 'a')?.resources.map(({ kind }) => kind) ?? [];
  return [status && `${status.phase} ${status.heldBy ?? status.because}`, ...removing];
}

const bySource = (reason: string): Case => ({ verdict: { holds: [{ reason, message: 'why' }] } });
const exempting = (more: object) => ({ exempt: { ...NO_EXEMPTIONS, ...more } });
const UNSEEN = { unlessRunning: { is: 'unknown', why: 'its driver' } };
const ON = { isOn: true, at: '2026-03-01T04:00:00.000Z' };
const REMOVING = 'Collecting Teardown';

test('the empty directory that a clean stop leaves is a finding, unless it is to be removed or more is left', () => {
  const empty = one('csi-mount', 'unpublish', { harmless: true });
  const policy = { mode: 'report' };
  expect(planned({ resources: [empty], policy })).toEqual(['Reported Finding']);
  expect(planned({ resources: [empty, DIRECTORY], policy: { ...policy, collect: new Set(DEFAULT_KINDS) } })).toEqual([
    'Reported Finding',
  ]);
  expect(planned({ resources: [empty, LEASE], policy })).toEqual(['Confirmed NotEnforced']);
  expect(planned({ resources: [empty] })).toEqual([REMOVING, 'csi-mount']);
});

/** For each hold: a leak that it keeps, and whether an approval releases that. */
const HOLDS: Record<HoldReason, [Case, boolean]> = {
  Exempt: [{ policy: exempting({ namespaces: ['shop'] }) }, false],
  OperatorHold: [{ entry: { hold: true } }, false],
  Paused: [{ ledger: { paused: true } }, false],
  FleetPaused: [{ ledger: { fleet: { pause: ON } } }, false],
  AgentHold: [bySource('AgentHold'), false],
  RuntimeUnseen: [{ resources: [DIRECTORY], judged: UNSEEN }, true],
  ClusterUnproven: [bySource('ClusterUnproven'), true],
  OnlyCopy: [bySource('OnlyCopy'), true],
  IndexRewound: [bySource('IndexRewound'), true],
  NodeNotReady: [bySource('NodeNotReady'), true],
  ClientDown: [bySource('ClientDown'), true],
  NoShutdownPlan: [bySource('NoShutdownPlan'), true],
  Poststop: [bySource('Poststop'), true],
  Brake: [{ others: 3 }, true],
  FleetBrake: [{ ledger: { fleet: { brake: ON } } }, true],
  LedgerDamaged: [{ ledger: { damaged: 'ledger.json' } }, true],
  MaybeExempt: [{ policy: exempting({ jobs: ['postgres'] }) }, true],
  PluginDown: [{ resources: [volume('PluginDown')] }, true],
  VolumeUnknown: [{ resources: [volume('VolumeUnknown')] }, true],
  StillRunning: [{ resources: [LEASE], judged: { occupants: ['process 9'] } }, false],
  InUse: [{ resources: [LEASE], claims: [{ by: 'b', ports: [], uses: [addressUse('10.0.0.2')] }] }, false],
};

describe.each(Object.keys(RULES) as HoldReason[])('the hold %s', (reason) => {
  const [given, isReleased] = HOLDS[reason];
  const held = [`${reason === 'Exempt' ? 'Reported' : 'Held'} ${reason}`];

  test('keeps a leak after its grace', () => expect(planned(given)).toEqual(held));

  test(`is ${isReleased ? '' : 'not '}released by an approval, as the manual says`, () => {
    const removing = [REMOVING, expect.any(String)];
    expect([planned(given, { approve: true }), RULES[reason].approvable]).toEqual([
      isReleased ? removing : held,
      isReleased,
    ]);
  });
});

const PORT_GIVEN = [{ by: 'b', ports: [{ port: 8080 }], uses: [] }];

test.each<[string, Case, number, (string | undefined)[]]>([
  ['a leak waits for its whole grace', {}, 59_999, ['Suspected Grace']],
  ['a leak is removed after its grace', {}, 60_000, [REMOVING, 'container']],
  ['a wanted owner is kept', { verdict: { is: 'keep', reason: 'Wanted', findings: [] } }, 60_000, [undefined]],
  ['an owner without an answer is kept', { verdict: { is: 'unknown', reason: 'Timeout' } }, 60_000, [undefined]],
  ['report mode only confirms a leak', { policy: { mode: 'report' } }, 60_000, ['Confirmed NotEnforced']],
  [
    'a dead leak that takes a port waits 5 s',
    { resources: [RULE_SET], claims: PORT_GIVEN },
    5000,
    [REMOVING, 'iptables'],
  ],
  [
    'a running leak that takes a port waits its whole grace',
    { resources: [TASK, RULE_SET], claims: PORT_GIVEN },
    5000,
    ['Suspected Grace'],
  ],
  [
    'a port does not shorten the least grace',
    { resources: [RULE_SET], claims: PORT_GIVEN, verdict: { leastGraceMs: 90_000 } },
    60_000,
    ['Suspected Grace'],
  ],
  ['the extra grace comes on top', { verdict: { extraGraceMs: 1 } }, 60_000, ['Suspected Grace']],
  ['three forgotten owners do not engage the brake', { others: 2 }, 60_000, [REMOVING, 'container']],
  [
    "the brake keeps only a dead owner's data",
    { resources: [LEASE, DIRECTORY], others: 4 },
    60_000,
    [REMOVING, 'ip-lease'],
  ],
  [
    'an owner that may still run loses only its network',
    { resources: [LEASE, DIRECTORY], judged: UNSEEN },
    60_000,
    [REMOVING, 'ip-lease'],
  ],
  ['the steps after a held volume wait', { resources: [volume('PluginDown'), DIRECTORY] }, 60_000, ['Held PluginDown']],
  [
    'the steps after a vetoed lease go on',
    { ...HOLDS.InUse[0], resources: [LEASE, DIRECTORY] },
    60_000,
    [REMOVING, 'directory'],
  ],
  [
    'what the scheduler keeps stays',
    { resources: [LEASE, DIRECTORY], verdict: { spare: [DIRECTORY] } },
    60_000,
    [REMOVING, 'ip-lease'],
  ],
  [
    'a kind that is not collected is a finding',
    { resources: [DIRECTORY], policy: { collect: new Set() } },
    60_000,
    ['Reported Finding'],
  ],
  [
    "an operator's hold is shown before any other",
    { ...bySource('OnlyCopy'), entry: { hold: true } },
    60_000,
    ['Held OperatorHold'],
  ],
])('%s', (_, given, elapsedMs, expected) => {
  expect(planned(given, { elapsedMs })).toEqual(expected);
});
