import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { PLAIN } from '../../../../pkg/inspect/colour.ts';
import { describeExplanation } from '../../../../pkg/inspect/explanation.ts';
import { fleetExplanationOf } from '../../../../pkg/inspect/fleet/explanation.ts';
import { renderNodes } from '../../../../pkg/inspect/fleet/node-list.ts';
import { gapRemarks, handleOf, nodeNamed } from '../../../../pkg/inspect/fleet/nodes.ts';
import { listedIn } from '../../../../pkg/inspect/fleet/recipients.ts';
import { renderLeaks } from '../../../../pkg/inspect/output.ts';
import { hostile, SEEDED } from '../../hostile.ts';
import { nodeOf, NOW, viewOf } from './given.ts';

const withId = (name: string, id: string, writtenAt = NOW) => nodeOf(name, { key: id, nodeId: id, writtenAt });

test('a node is named by its whole name, or by the start of its ID', () => {
  const nodes = [withId('worker-10', 'abcd1234'), withId('abcd1234', 'abcd5678'), nodeOf('worker-20')];
  const keyOf = (text: string) => nodeNamed(text, nodes, NOW).key;
  expect(['worker-10', 'ABCD5', 'abcd1234'].map(keyOf)).toEqual(['abcd1234', 'abcd5678', 'abcd1234']);
  for (const text of ['worker-1', 'worker-2', 'abc', '']) expect(() => keyOf(text)).toThrow(/no node with/);
  expect(() => keyOf('abcd')).toThrow(/matches 2 nodes/);
});

test('two nodes with one name are told apart by their IDs', () => {
  const nodes = [withId('h1', 'aaaa', 0), withId('h1', 'bbbb'), withId('h2', 'cccc')];
  expect(() => nodeNamed('h1', nodes, NOW)).toThrow('aaaa (h1, silent), bbbb (h1)');
  expect(nodes.map((node) => handleOf(node, nodes))).toEqual(['aaaa', 'bbbb', 'h2']);
});

test('an agent that has said that it stopped is silent at once', () => {
  const conditions = [{ type: 'Ready', status: 'False', reason: 'AgentStopped', message: '', lastTransitionTime: '' }];
  expect(gapRemarks([nodeOf('a', { says: { conditions: conditions as never } }), nodeOf('b')], NOW)).toEqual([
    expect.stringMatching(/a is silent: it was stopped/),
  ]);
});

test('every node that may hide a leak is a remark, and many share a line', () => {
  const { counts } = nodeOf('').report!.status;
  const nodes = [
    ...Array.from({ length: 200 }, (_, i) => nodeOf(`s${i}`, { writtenAt: 0 })),
    nodeOf('b', { says: { blind: [{ source: 'nomad', reason: 'Error', message: 'no leader' }] } }),
    nodeOf('u', { says: { counts: { ...counts, unlisted: 7 } } }),
    nodeOf('clean'),
  ];
  expect(gapRemarks(nodes, NOW)).toEqual([
    expect.stringMatching(/200 nodes are silent: s0, .* s9 and 190 more/),
    expect.stringMatching(/b is blind: nomad: no leader/),
    expect.stringMatching(/u has 7 more/),
  ]);
  expect(renderNodes(nodes, 'table', NOW).match(/^\w+(?= .* 0 +ok$)/gm)).toEqual(['u', 'clean']);
});

test('any text in any field of a report stays text', () => {
  const obeyed = /[^\P{Cc}\n]|[\u202e\u2028]/u;
  const honest = nodeOf('h1', {
    nodeId: 'id',
    unreadable: 'why',
    says: { blind: [{ source: 'nomad', reason: 'Error', message: 'why' }], sources: ['nomad'] },
    statuses: [{ phase: 'Held', because: 'Brake', resources: [{ kind: 'netns', id: 'id', detail: 'detail' }] }],
  });
  fc.assert(
    fc.property(hostile, (text) => {
      // A store refuses a report in which these have other values.
      const forged = JSON.parse(JSON.stringify(honest), (key, value) =>
        typeof value === 'string' && !['phase', 'status'].includes(key) ? text : value,
      );
      const [table, wide, json, yaml] = (['table', 'wide', 'json', 'yaml'] as const).map((format) => [
        renderNodes([forged], format, NOW),
        renderLeaks(forged.leaks, format, NOW, { isFleet: true }),
      ]);
      const explanation = fleetExplanationOf(listedIn([forged])[0], viewOf(forged), (words) => words);
      const lines = describeExplanation(explanation, true, PLAIN);
      expect([table, wide, json, yaml, lines].flat().filter((output) => obeyed.test(output))).toEqual([]);
      expect([...table, lines.join('')].map((output) => output.split('\n').length)).toEqual([5, 4, 1]);
      expect(table.map((output) => output.indexOf('\n') < 12_000)).toEqual([true, true]);
      expect(yaml.map((output) => parse(output))).toEqual(json.map((output) => JSON.parse(output)));
    }),
    { ...SEEDED, numRuns: 50 },
  );
});
