import { expect } from '@jest/globals';
import { allocgc } from '../../lab/allocgc.ts';
import { helmUpgrade, kubeconfigOf, reportingCluster } from '../../lab/chart.ts';
import { deletions, startController } from '../../lab/controller.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';

const EAGER = ['--mode', 'enforce', '--grace', '2s', '--interval', '1s', '--collect', 'default,csi-claim'];
const FINALIZERS = ['external-attacher/lab'];
const valuesWith = (deleteVolumeAttachments: boolean) => ({
  agent: { enabled: false },
  controller: { deleteVolumeAttachments },
});
const attachment = (name: string, nodeName: string, finalizers: string[]) => ({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'VolumeAttachment',
  metadata: { name, finalizers },
  spec: { attacher: 'lab.allocgc.dev', nodeName, source: { persistentVolumeName: 'data' } },
});

// The lab has no attacher, so the scenario writes the error and removes the finalizer in its place.
scenario('a VolumeAttachment of a deleted node is deleted only on approval, and keeps its finalizer', async (lab) => {
  const cluster = await reportingCluster(lab, valuesWith(false));
  const objects = new Objects(cluster);
  for (const name of ['stays', 'goes']) {
    await cluster.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name } }, attachment(name, name, FINALIZERS));
  }
  const read = async (...words: string[]) => JSON.parse(await cluster.kubectl('get', ...words, '-o', 'json'));
  const patch = (kind: string, name: string, change: object, ...flags: string[]) =>
    cluster.kubectl('patch', kind, name, '--type=merge', '-p', JSON.stringify(change), ...flags);
  const before = (await read('volumeattachments')).items;
  const kubeconfig = await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc');
  const controller = await startController(cluster.host, [...EAGER, '--kubeconfig', kubeconfig]);
  await objects.report('allocgc-controller', ({ status }) => status.conditions[0].status === 'True');
  expect(await objects.leaks()).toEqual([]);

  await cluster.kubectl('delete', 'node', 'goes');
  const { uid } = before[0].metadata;
  const finding = await objects.leak(uid, 'Reported StrandedAttachment');
  expect(finding.status.message).toContain('only its provider can show that it is off');
  await controller.passes(5);
  expect([(await read('volumeattachments')).items, (await objects.leaks()).length]).toEqual([before, 1]);
  const asController = patch('leak', finding.metadata.name, { spec: { approved: true } }, '--kubeconfig', kubeconfig);
  await expect(asController).rejects.toThrow('only an operator');

  const approval = await allocgc(cluster.host, ['approve', '--fleet', '--kubeconfig', cluster.kubeconfig, uid]);
  expect(approval).toMatchObject({ status: 0 });
  const saying = (text: string) =>
    objects.leak(uid, 'Failed StrandedAttachment', ({ status }) => status.message.includes(text));
  await saying('the account needs delete on volumeattachments');
  expect((await read('volumeattachments')).items).toEqual(before);

  await helmUpgrade(cluster, valuesWith(true));
  await objects.leak(uid, 'Failed StrandedAttachment', ({ status }) => status.message.includes('being deleted'));
  const detachError = { message: 'the disk is busy' };
  await patch('volumeattachment', 'goes', { status: { detachError } }, '--subresource=status');
  await saying('lab.allocgc.dev fails to detach it: the disk is busy');
  await controller.passes(3);
  const { metadata } = await read('volumeattachment', 'goes');
  expect(metadata).toMatchObject({ uid, finalizers: FINALIZERS, deletionTimestamp: expect.any(String) });

  await patch('volumeattachment', 'goes', { metadata: { finalizers: null } });
  const collected = await objects.leak(uid, 'Collected StrandedAttachment');
  expect([collected.metadata.name, (await read('volumeattachments')).items]).toEqual([
    finding.metadata.name,
    [before[1]],
  ]);
  expect(deletions(controller)[0]).toMatchObject({ audit: { step: 'detach', approved: true, owner: { id: uid } } });

  // Without a finalizer, the controller's own deletion is the end of it.
  await cluster.apply(attachment('bare', 'goes', []));
  const bare = (await read('volumeattachment', 'bare')).metadata.uid;
  await patch('leak', (await objects.leak(bare, 'Reported StrandedAttachment')).metadata.name, {
    spec: { approved: true },
  });
  const { resources } = await controller.sees(bare, 'Collected StrandedAttachment');
  expect([resources, (await read('volumeattachments')).items]).toMatchObject([[{ id: 'bare' }], [before[1]]]);
});
