import { expect, test } from '@jest/globals';
import { respectingAgents } from '../../../../pkg/cluster/nomad/agent-holds.ts';
import type { NodeState } from '../../../../pkg/fleet/node-state.ts';
import type { Store } from '../../../../pkg/fleet/store.ts';
import type { JudgeContext, Source } from '../../../../pkg/model/source.ts';

const HOLDING = { key: 'a', name: 'a', leaks: [], waiting: { pause: false, holds: ['one'] } } as unknown as NodeState;

test("the followed reports only repeat the store's last answer, and never before a deletion", async () => {
  const judged = [{ owner: { id: 'one' }, verdict: { is: 'unwanted', holds: [] } }];
  const inner = { judge: async () => ({ judged }) } as unknown as Source;
  let [stored, followed, reads]: [NodeState[], NodeState[], number] = [[], [], 0];
  const store = { readNodes: async () => (reads++, stored) } as unknown as Store;
  const source = respectingAgents(inner, store, 'controller', () => followed);
  const ask = async (mayUseCache: boolean) => {
    const [{ verdict }] = (await source.judge([], { mayUseCache } as JudgeContext)).judged;
    return [verdict.is === 'unwanted' && verdict.holds.length > 0 ? 'held' : 'free', reads];
  };
  expect([await ask(true), await ask(true)]).toEqual([
    ['free', 1],
    ['free', 1],
  ]);
  stored = [HOLDING];
  expect(await ask(false)).toEqual(['held', 2]);
  expect(await ask(true)).toEqual(['held', 3]);
  followed = stored;
  expect(await ask(true)).toEqual(['held', 3]);
});
