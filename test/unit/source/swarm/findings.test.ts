import { describe, expect, test } from '@jest/globals';
import type { Task } from '../../../../pkg/source/swarm/api.ts';
import { type TaskOnHost, verdictOf } from '../../../../pkg/source/swarm/verdict.ts';
import { MINUTE } from '../../given.ts';

const NODE = { ID: 'node', Version: { Index: 1 }, Status: { State: 'ready' } };

/** The findings on a task that is kept, this long after the last change to its record. */
function findings(change: Partial<Task>, afterMs: number, networks?: string[]): string[] {
  const record: Task = {
    ID: 'task',
    NodeID: NODE.ID,
    UpdatedAt: new Date(0).toISOString(),
    DesiredState: 'running',
    Status: { State: 'running' },
    Spec: {},
    NetworksAttachments: [{ Network: { Spec: { Name: 'back' } }, Addresses: ['10.0.1.2/24'] }],
    ...change,
  };
  const onHost = { resources: [], networks } as unknown as TaskOnHost;
  const nodes = { nodeId: NODE.ID, thisNode: NODE, itsNode: NODE };
  const verdict = verdictOf({ onHost, record, memo: { version: 1 }, ...nodes, serverTimeMs: afterMs });
  if (verdict.is !== 'keep') throw new Error(`the task is ${verdict.reason}`);
  return verdict.findings.map(({ reason }) => reason);
}

describe('a Swarm task', () => {
  test('is StuckStopping 5 min past twice its stop grace period, and never while it is wanted', () => {
    const stopping = { DesiredState: 'shutdown', Spec: { ContainerSpec: { StopGracePeriod: 10 * MINUTE * 1e6 } } };
    expect(findings(stopping, 24 * MINUTE)).toEqual([]);
    expect(findings(stopping, 26 * MINUTE)).toEqual(['StuckStopping']);
    expect(findings(stopping, NaN)).toEqual([]);
    expect(findings({}, 26 * MINUTE)).toEqual([]);
  });

  test('has a BrokenNetwork only while it runs without a network in which it has an address', () => {
    expect(findings({}, 0, [])).toEqual(['BrokenNetwork']);
    expect(findings({}, 0, ['back'])).toEqual([]);
    expect(findings({}, 0, undefined)).toEqual([]);
    expect(findings({ Status: { State: 'starting' } }, 0, [])).toEqual([]);
  });
});
