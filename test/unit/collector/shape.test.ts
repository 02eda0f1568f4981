import { expect, test } from '@jest/globals';
import { containerList } from '../../../pkg/collector/docker/containers.ts';
import { conform } from '../../../pkg/collector/shape.ts';

const listed = (n: number) => ({
  Id: n.toString(16).padStart(64, '0'),
  State: 'running',
  Labels: null,
  Other: 'secret',
});
const many = Array.from({ length: 500 }, (_, n) => listed(n));

test('a long list is read as its items would be alone', () => {
  expect(conform(containerList, many)).toEqual(many.flatMap((one) => conform(containerList, [one])));
  expect(JSON.stringify(conform(containerList, many))).not.toContain('secret');
});

test('one wrong item in a long list is refused by name', () => {
  expect(() => conform(containerList, [...many, { ...listed(500), Id: 'short' }])).toThrow(/^500\.Id: /);
});
