import { describe, expect, test } from '@jest/globals';
import { hostAt } from '../../../../pkg/host/host.ts';
import { settingsOfPath } from '../../../../pkg/source/nomad/agent-settings.ts';
import { NomadApi } from '../../../../pkg/source/nomad/api.ts';
import { podmanGaps } from '../../../../pkg/source/nomad/podman.ts';
import type { NodeRecord } from '../../../../pkg/source/nomad/schema.ts';
import { json } from '../../../sim/scheduler.ts';
import { podmanOf } from '../../../sim/podman.ts';
import { changesDuring, leaveRemains, orphan, running, signal, timeUntilGone } from '../../given.ts';
import { scratchFile } from '../../scratch.ts';

test("every socket of the driver is read from the client's configuration, and no other plugin's", () => {
  const text = `plugin "nomad-driver-podman" {
    config {
      # socket_path = "unix:///old.sock"
      socket { name = "default"  socket_path = "unix:///run/podman/podman.sock" }
      socket { name = "app"  socket_path = "unix:///run/user/1001/podman/podman.sock" }
    }
  }
  plugin "other" { config { socket_path = "unix:///other.sock" } }`;
  expect(settingsOfPath(hostAt(''), scratchFile('client.hcl', text))).toEqual([
    { podmanSockets: ['unix:///run/podman/podman.sock', 'unix:///run/user/1001/podman/podman.sock'] },
  ]);
});

test("the driver's gc.container = false keeps exited containers, as Docker's does", async () => {
  const Plugins = [{ Name: 'nomad-driver-podman', Config: { gc: [{ container: false }] } }];
  const api = new NomadApi({ get: () => Promise.resolve(json(200, { config: { Plugins } })) }, signal);
  expect(await api.keepsContainers({} as NodeRecord, 'global')).toBe(true);
});

describe('an allocation of the Podman driver', () => {
  test('is stopped and removed without an approval', async () => {
    const { world, first } = await running([{ podman: 'plain', sidecar: true }]);
    orphan(world, first);
    await timeUntilGone(world, first);
    const signals = world.disk.audit.filter(({ action }) => action === 'signal').flatMap(({ resources }) => resources);
    expect(signals).toMatchObject(
      ['leader', 'sidecar'].map((task) => ({ detail: `${task}-${first.id}`, signal: 'default' })),
    );
  });

  test("waits while the driver's socket is down, and a Docker allocation does not", async () => {
    const { world, workloads, first } = await running([{ podman: 'hidden', network: 'host' }, {}]);
    podmanOf(world).down++;
    orphan(world, ...workloads);
    await timeUntilGone(world, workloads[1]);
    expect([await changesDuring(world), world.stateOf(first)]).toEqual([0, 'Held Forgotten RuntimeUnseen']);
    podmanOf(world).down--;
    await timeUntilGone(world, first);
  });

  test("is not kept alive by a user's false claim", async () => {
    const { world, first } = await running([{ podman: 'plain' }]);
    podmanOf(world).claimed.add(first);
    leaveRemains(world, first);
    await timeUntilGone(world, first);
    expect(podmanOf(world).claimed.size).toBe(0);
  });

  test('may run while a conmon of root names it, and does not depend on a store that the driver does not use', () => {
    const coverage = { stores: [{ path: '/user.sock', expected: false, problem: 'junk' }], unlisted: ['main-one'] };
    expect(podmanGaps(coverage, 'one')).toEqual({ container: expect.stringContaining('main-one') });
    expect(podmanGaps(coverage, 'other')).toEqual({});
  });
});
