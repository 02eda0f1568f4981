import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { isBraking, type Ledger, overdueLeaks, PHASES, shadowedPorts } from '../../../pkg/model/ledger.ts';
import { STEPS } from '../../../pkg/model/step.ts';
import { decodeLedger, encodeLedger } from '../../../pkg/reconcile/ledger-format.ts';
import * as kubernetes from '../../../pkg/source/kubernetes/memo.ts';
import * as nomad from '../../../pkg/source/nomad/memo.ts';
import * as swarm from '../../../pkg/source/swarm/verdict.ts';
import { mutatedJson, ODD_KEYS } from '../mutate.ts';
import { assertSame, forAll, type Target, unlessRefused } from '../property.ts';
import { textWith } from '../text.ts';

const RELEASED = ['ledger-1.json', 'ledger-1-fleet.json'].map((name) =>
  readFileSync(new URL(`../../fixtures/${name}`, import.meta.url), 'utf8'),
);

type Fields = Record<string, fc.Arbitrary<unknown>>;
const shape = (required: Fields, optional: Fields = {}) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) });

const text = textWith('\ud800', '"}', '","paused":false');
const [flag, number] = [fc.boolean(), fc.double({ noNaN: true, noDefaultInfinity: true })];
const time = fc
  .date({ min: new Date(0), max: new Date('9999-01-01'), noInvalidDate: true })
  .map((at) => at.toISOString());
const list = (item: fc.Arbitrary<unknown>) => fc.array(item, { maxLength: 2 });
const byName = (item: fc.Arbitrary<unknown>, name = text) => fc.dictionary(name, item, { maxKeys: 2 });

// These follow the types in pkg/model/ledger.ts, and not the schema, so a field that the schema drops is noticed.
const owner = shape({ source: text, id: text }, { name: text, namespace: text });
const resources = list(shape({ kind: text, id: text, detail: text }));
const status = shape(
  {
    ...{ phase: fc.constantFrom(...PHASES), reason: text, because: text, message: text },
    ...{ firstSeen: time, since: time, resources, shadows: list(number) },
  },
  {
    heldBy: text,
    dueAt: time,
    blocks: list(shape({ port: number, owner })),
    ports: list(number),
    releases: list(text),
  },
);
const signalled = shape({ task: text, at: number }, { killedAt: number, leftMs: number });
const hook = shape(
  { task: text, runs: number, seenAt: number },
  { ended: shape({ tookMs: number }, { failure: text }) },
);
const failure = shape({ step: fc.constantFrom(...STEPS), count: number, at: number, message: text });
const progress = shape(
  { startedAt: number, signalled: list(signalled), removed: resources },
  { deregisteredAt: number, hooks: list(hook), failure },
);
const approval = shape({ verdict: text, releases: list(text) }, { by: text, operator: text });
const wait = shape(
  { seenMs: number, sighted: flag, basis: text, running: flag, braked: flag },
  { dataBraked: flag, approval, progress },
);
/** A workload chooses the names of its labels. */
const traits = shape({}, { job: text, labels: byName(text, fc.oneof(text, fc.constantFrom(...ODD_KEYS))) });
const anything = fc.jsonValue({ maxDepth: 2 });
const entry = shape({ owner, statuses: list(status) }, { memo: anything, traits, hold: flag, unseen: flag, wait });
const fleetSwitch = shape({ isOn: flag, at: time }, { by: text, reason: text });
const ledgers = shape(
  {
    ...{ version: fc.constant(1), timeMs: number, tickedAt: number, paused: flag },
    clusters: byName(text),
    owners: byName(entry),
    forgotten: list(shape({ source: text, key: text, at: number }, { node: text, dead: flag, released: flag })),
    collected: list(shape({ owner, status, at: number })),
  },
  {
    ...{ damaged: text, histories: byName(anything), taken: list(text), stamp: text },
    applied: byName(shape({ uid: text, generation: number, approved: flag }, { owner: text, hold: flag })),
    fleet: shape({}, { pause: fleetSwitch, brake: fleetSwitch }),
  },
) as fc.Arbitrary<unknown> as fc.Arbitrary<Ledger>;

/** As it is after a visit to the disk. */
const stored = (one: Ledger) => Buffer.from(encodeLedger(one)).toString();

export const ledger: Target = {
  'what is written reads back the same': forAll(ledgers, (written) =>
    assertSame(decodeLedger(stored(written)), written),
  ),

  'a ledger that is cut short counts as damaged': forAll(
    fc.tuple(fc.constantFrom(...RELEASED), fc.nat()),
    ([whole, at]) => assert.equal(decodeLedger(whole.slice(0, at % whole.trimEnd().length)), undefined),
  ),

  'a changed ledger is refused, or else it can be used and keeps every owner, hold and pause': forAll(
    mutatedJson(RELEASED, 'version', 'hold', 'heard', 'applied', 'Held'),
    (changed) => {
      const read = unlessRefused(/needs a later release/, () => decodeLedger(changed));
      if (!read) return;
      const commands = ({ paused, fleet, owners }: Ledger) => [
        [paused, fleet?.pause?.isOn, fleet?.brake?.isOn],
        Object.entries(owners).map(([key, { hold }]) => [key, hold]),
      ];
      assertSame(commands(read), commands(JSON.parse(changed)));
      assertSame(decodeLedger(stored(read)), read);
      assert.doesNotThrow(() => {
        for (const use of [overdueLeaks, isBraking]) use(read);
        shadowedPorts({ ledger: read });
        for (const { memo } of Object.values(read.owners))
          for (const source of [nomad, swarm, kubernetes])
            unlessRefused(/cannot read the ledger's entry/, () => source.recallMemo(memo));
      });
    },
  ),
};
