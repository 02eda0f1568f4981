import { describe, expect, test } from '@jest/globals';
import { type CommandRecord, commandRecord, decodeRecord } from '../../../pkg/reconcile/audit.ts';
import { withCommands } from '../../../pkg/reconcile/store-commands.ts';
import { EMPTY_LEDGER } from '../../../pkg/model/ledger.ts';
import { commandLog } from '../../../pkg/report/command-log.ts';
import { send } from '../../sim/fleet-events.ts';
import { QUIET } from '../../sim/world.ts';
import { fixture } from '../given.ts';
import { reportedOrphan } from './given.ts';

describe("the audit log's commands", () => {
  test('of format 2 are read whole, and are written as they were', () => {
    for (const line of fixture('audit-2.log').trim().split('\n')) {
      const record = decodeRecord(line) as CommandRecord;
      expect(JSON.stringify(commandRecord(record, new Date(record.time)))).toBe(line);
    }
  });

  test('say who sent a command, when and why, and why it was refused', async () => {
    const { world, first, give } = await reportedOrphan({ reports: 'nomad' });
    const records: CommandRecord[] = [];
    world.listener = commandLog(QUIET, async (some) => void records.push(...some));
    for (const action of ['hold', 'approve'] as const) await give(send(world, action));
    const common = {
      version: 2,
      owner: { id: first.id },
      by: 'ana',
      at: expect.any(String),
      reason: expect.any(String),
    };
    expect(records).toMatchObject([
      { ...common, command: 'hold', refused: undefined },
      { ...common, command: 'approve', refused: 'an operator holds it' },
    ]);
  });

  test('say who edited an object, once', () => {
    const owner = { source: 'nomad', id: 'a' };
    const before = { ...EMPTY_LEDGER, owners: { 'nomad/a': { owner, statuses: [] } } };
    const edit = { generation: 2, approved: false, hold: true };
    const objects = [
      { ...edit, name: 'leak', uid: '1', owner: 'nomad/a', origins: { hold: { by: 'ana' } } },
      { ...edit, name: 'report', uid: '2', origins: { hold: { by: 'kubectl-patch' } } },
    ];
    const { ledger, taken } = withCommands(before, { objects });
    expect(taken).toEqual([
      { command: 'hold', owner, by: 'ana' },
      { command: 'pause', by: 'kubectl-patch' },
    ]);
    expect(withCommands(ledger, { objects }).taken).toEqual([]);
  });
});
