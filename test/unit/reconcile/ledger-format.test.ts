import { expect, test } from '@jest/globals';
import { decodeLedger, encodeLedger } from '../../../pkg/reconcile/ledger-format.ts';
import * as kubernetes from '../../../pkg/source/kubernetes/memo.ts';
import * as nomad from '../../../pkg/source/nomad/memo.ts';
import * as swarm from '../../../pkg/source/swarm/verdict.ts';
import { fixture } from '../given.ts';

test('a ledger of format 1 opens whole', () => {
  const ledger = decodeLedger(fixture('ledger-1.json'))!;
  expect(JSON.parse(encodeLedger(ledger))).toEqual(JSON.parse(fixture('ledger-1.json')));
  const sources: Record<string, { recallMemo(stored: unknown): unknown }> = { nomad, swarm, kubernetes };
  for (const { owner, memo } of Object.values(ledger.owners))
    expect(sources[owner.source].recallMemo(memo)).toEqual(memo);
  expect(new Set(Object.values(ledger.owners).map(({ owner }) => owner.source))).toEqual(new Set(Object.keys(sources)));
});

test("a ledger of format 1 with the fleet's fields opens whole", () => {
  const text = fixture('ledger-1-fleet.json');
  expect(JSON.parse(encodeLedger(decodeLedger(text)!))).toEqual(JSON.parse(text));
});
