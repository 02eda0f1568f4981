import { describe, expect, test } from '@jest/globals';
import { decodeCommands } from '../../../pkg/fleet/nomad/formats.ts';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { ledgerIn } from '../../../pkg/fleet/nomad/stored-ledger.ts';
import type { Items } from '../../../pkg/fleet/nomad/variables.ts';
import { decodeLedger } from '../../../pkg/reconcile/ledger-format.ts';
import { withCommands } from '../../../pkg/reconcile/store-commands.ts';
import { ApiServer } from '../../sim/api-server.ts';
import { LEADER } from '../../sim/cluster/replica.ts';
import { COMMANDS, REPORT } from '../../sim/fleet-events.ts';
import { Time } from '../../sim/time.ts';
import { VariableServer } from '../../sim/variables.ts';
import { fixture } from '../given.ts';

const reach = async () => undefined;

describe('the variables of format 1', () => {
  const stored: Record<string, Items> = JSON.parse(fixture('variables-1.json'));
  const server = new VariableServer(new Time());
  for (const [path, items] of Object.entries(stored)) server.put(path, items);
  const store = server.store(reach);
  const item = (path: string, name: string) => JSON.parse(stored[path][name]);

  test("give a node's report, its leaks and the controller's mark", async () => {
    const [node] = await store.readNodes();
    expect([node.unreadable, node.leaks, node.stale]).toEqual([
      undefined,
      item(REPORT, 'leaks'),
      item(REPORT, 'stale'),
    ]);
    expect(node.report!.status).toEqual({ ...item(REPORT, 'report').status, conditions: expect.any(Array) });
    expect(node.waiting).toEqual({ pause: false, holds: [] });
  });

  test('give every kind of command, and the ledger of that node takes none of them again', () => {
    const sent = decodeCommands(server.get(COMMANDS));
    expect(sent).toEqual(item(COMMANDS, 'commands'));
    expect(new Set(sent.map(({ action }) => action)).size).toBe(5);
    expect(withCommands(decodeLedger(fixture('ledger-1-fleet.json'))!, { sent }).taken).toEqual([]);
  });

  test("give the fleet's pause and brake", async () => {
    const [pause, brake] = ['pause', 'brake'].map((name) => item(PATHS.control, name));
    expect(await store.readControl()).toEqual({ pause, brake });
  });

  test("give the controller's ledger", () => {
    const { owners, damaged } = decodeLedger(ledgerIn(stored[LEADER], LEADER))!;
    expect([Object.values(owners), damaged]).toMatchObject([[{ hold: true, wait: { sighted: true } }], undefined]);
  });
});

test("a FleetControl of v1alpha1 gives the fleet's pause and brake", async () => {
  const object = JSON.parse(fixture('fleetcontrol-v1alpha1.json'));
  const api = new ApiServer();
  api.objects.set('fleetcontrols/default', object);
  const { pause, brake } = object.spec;
  expect(await api.store(reach).readControl()).toEqual({
    pause: { isOn: true, ...pause },
    brake: { isOn: true, ...brake },
  });
});
