import { expect, test } from '@jest/globals';
import { nodeKey } from '../../../pkg/fleet/leak-objects.ts';

test("any node's name gives a label and a name of its own", () => {
  const names = ['web-1.example.org', 'Web_1', 'web_1', '-', 'ü', 'a'.repeat(64), 'a'.repeat(65), 'a.-b'];
  const keys = names.map(nodeKey);
  expect([keys[0], new Set(keys).size]).toEqual([names[0], names.length]);
  for (const key of keys) expect(key).toMatch(/^(?=.{1,63}$)[a-z0-9]+([-.][a-z0-9]+)*$/);
});
