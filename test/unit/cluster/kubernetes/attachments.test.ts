import { createHash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { loadConfig } from '../../../../pkg/config/load.ts';
import { whyNotApprovable } from '../../../../pkg/inspect/approval.ts';
import { DEFAULT_KINDS, OPT_IN_KINDS } from '../../../../pkg/model/resource.ts';
import type { Leak } from '../../../../pkg/report/objects.ts';
import { MINUTE } from '../../given.ts';
import { led } from '../given.ts';

async function stranded() {
  const given = await led([], { attaches: true, collect: new Set([...DEFAULT_KINDS, ...OPT_IN_KINDS]) });
  const { cluster } = given;
  const attachments = cluster.attachments!;
  const [one] = [attachments.attach('a'), attachments.attach('b')];
  attachments.nodes.delete('a');
  const leak = () => cluster.leaks.find(({ spec }) => spec.owner.id === one.uid) as Leak;
  /** Lets time go by, and returns the phase with the number of deletions so far. */
  const after = async (ms = 2 * MINUTE) => {
    await cluster.time.run(ms);
    expect(cluster.violations).toEqual([]);
    return [leak()?.status.phase, attachments.deleted.length];
  };
  const approve = () => {
    cluster.approved.add(one.uid);
    cluster.api.say('leaks', leak(), { approved: true });
  };
  await after(40_000);
  return { ...given, attachments, one, leak, after, approve };
}

describe('a VolumeAttachment of a deleted node', () => {
  test('is a finding at once, and stays one in enforce mode with every kind collected', async () => {
    const { cluster, one, leak, after } = await stranded();
    const hash = createHash('sha256').update(
      JSON.stringify(['controller', `kubernetes/${one.uid}`, 'StrandedAttachment']),
    );
    expect(cluster.leaks).toMatchObject([
      {
        metadata: { name: `kubernetes-${one.uid}-${hash.digest('hex').slice(0, 8)}` },
        spec: { owner: { source: 'kubernetes', id: one.uid, name: 'csi-a' } },
        status: {
          phase: 'Reported',
          reason: 'StrandedAttachment',
          resources: [{ kind: 'volume-attachment', id: 'csi-a', detail: 'data on a' }],
        },
      },
    ]);
    expect(leak().status.message).toMatch(/only its provider can show that it is off; if it is off, `kubectl patch/);
    expect(await after(20 * MINUTE)).toEqual(['Reported', 0]);
    expect(() => loadConfig({ collect: 'volume-attachment' }, {})).toThrow('--collect');
  });

  test('is deleted on approval, and is Collected only when its driver has detached it', async () => {
    const { attachments, leak, after, approve } = await stranded();
    const { name } = leak().metadata;
    approve();
    expect(await after(5000)).toEqual(['Collecting', 1]);
    expect(await after()).toEqual(['Collected', 1]);
    expect([leak().metadata.name, [...attachments.all.keys()]]).toEqual([name, ['csi-b']]);
  });

  test('stays when its node returns just before the deletion', async () => {
    const { cluster, attachments, after, approve } = await stranded();
    cluster.leader!.trap = { at: 'audit', strike: () => attachments.nodes.add('a') };
    approve();
    expect(await after()).toEqual([undefined, 0]);
    // The approval has ended.
    attachments.nodes.delete('a');
    expect(await after()).toEqual(['Reported', 0]);
  });

  test('stays when the lookup of its node was slow', async () => {
    const { cluster, attachments, one, after, approve } = await stranded();
    attachments.before.readNode = (replica) => {
      if (!replica.audited.has(one.uid)) return;
      attachments.before = {};
      replica.freeze(3000);
      cluster.time.after(1000, () => attachments.nodes.add('a'));
    };
    approve();
    expect(await after()).toEqual([undefined, 0]);
  });

  test('does not take a new attachment of the same name with it', async () => {
    const { attachments, after, approve } = await stranded();
    attachments.before.deleteVolumeAttachment = () => (attachments.nodes.add('a'), attachments.attach('a'));
    approve();
    expect([(await after())[1], attachments.all.get('csi-a')?.isDeleted]).toEqual([0, false]);
  });

  test("shows the driver's error while it cannot be detached, also under a new leader", async () => {
    const { attachments, leak, after, approve, replaceLeader } = await stranded();
    attachments.faults.driverFails++;
    approve();
    await after();
    await replaceLeader();
    expect(await after()).toEqual(['Failed', 1]);
    expect(leak().status.message).toContain('disk fails to detach it: the disk is busy');
    attachments.faults.driverFails--;
    expect(await after()).toEqual(['Collected', 1]);
  });

  test('that is being deleted already is explained, and offers no approval', async () => {
    const { attachments, one, leak, after } = await stranded();
    attachments.faults.driverFails++;
    attachments.delete(one);
    expect(await after()).toEqual(['Reported', 0]);
    expect(leak().status.message).toMatch(/the disk is busy\. Leave its finalizer in place$/);
    expect(whyNotApprovable(leak())).toContain('being deleted already');
  });

  test("waits while its node's agent is paused or holds a volume, or the reports cannot be read", async () => {
    const { cluster, leak, after, approve } = await stranded();
    const agent = cluster.agentOn('a');
    agent.pause(true);
    await after();
    approve();
    expect(await after()).toEqual(['Held', 0]);
    agent.show('db', 'OperatorHold', { resources: [{ kind: 'csi-mount', id: '/mount', detail: '' }] });
    agent.pause(false);
    expect([await after(), leak().status.message]).toEqual([
      ['Held', 0],
      expect.stringContaining('has a volume mounted'),
    ]);
    cluster.unlistable++;
    agent.release('db');
    expect(await after()).toEqual(['Held', 0]);
    cluster.unlistable--;
    expect(await after()).toEqual(['Collected', 1]);
  });

  test('names the right that the controller lacks', async () => {
    const { attachments, leak, after, approve } = await stranded();
    attachments.faults.forbidden++;
    approve();
    expect(await after()).toEqual(['Failed', 0]);
    expect(leak().status.message).toContain('the account needs delete on volumeattachments');
  });
});

test('a node that is missing only from the list strands nothing', async () => {
  const { cluster, attachments, after } = await stranded();
  attachments.faults.nodesUnlisted++;
  await after();
  expect(cluster.leaks.map(({ spec }) => spec.owner.name)).toEqual(['csi-a']);
});
