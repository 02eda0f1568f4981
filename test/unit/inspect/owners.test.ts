import { expect, test } from '@jest/globals';
import { ownersNamed } from '../../../pkg/inspect/owners.ts';

test('a prefix names one owner, and an allocation stands for its helpers', () => {
  const all = ['abc1', 'abc1/init', 'abd2'].map((id) => ({ owner: { source: 'nomad', id } }));
  const named = (text: string) => ownersNamed(text, all).map(({ owner }) => owner.id);
  expect(['ABC', 'abc1/', 'x', ''].map(named)).toEqual([['abc1'], ['abc1/init'], [], []]);
  expect(() => named('ab')).toThrow('"ab" is the start of 2 IDs: abc1, abd2');
});
