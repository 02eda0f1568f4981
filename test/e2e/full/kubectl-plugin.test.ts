import { expect } from '@jest/globals';
import { kubeconfigOf, reportingCluster } from '../../lab/chart.ts';
import { startController } from '../../lab/controller.ts';
import { claimed, pod } from '../../lab/kubernetes.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { commandIn, reasonsOf, Workstation } from '../../lab/workstation.ts';

const object = (apiVersion: string, kind: string, metadata: object, rest = {}) => ({
  apiVersion,
  kind,
  metadata,
  ...rest,
});
const claim = (name: string, spec: object) =>
  object(
    'v1',
    'PersistentVolumeClaim',
    { name, namespace: 'shop' },
    {
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
    },
  );
const podOn = (nodeName: string, name: string, spec = {}, finalizers?: string[]) => ({
  ...pod(name, '', {}, { nodeName, ...spec }),
  metadata: { name, namespace: 'shop', finalizers },
});

// Only the API server runs, so the scenario writes each status in the place of a kubelet or a controller.
scenario(
  'kubectl allocgc explains pods and claims to a user without root, with all rights and with few',
  async (lab) => {
    const cluster = await reportingCluster(lab, { controller: { deleteVolumeAttachments: true } });
    const shop = (...words: string[]) => cluster.kubectl(...words, '--namespace=shop');
    const setStatus = (name: string, status: object) =>
      shop('patch', name, '--subresource=status', '--type=merge', '-p', JSON.stringify({ status }));
    await cluster.apply(
      object('v1', 'Namespace', { name: 'shop' }),
      ...['default', 'developer'].map((name) => object('v1', 'ServiceAccount', { name, namespace: 'shop' })),
      object('v1', 'Node', { name: 'up' }, { status: { conditions: [{ type: 'Ready', status: 'True' }] } }),
      object('v1', 'Node', { name: 'down' }, { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } }),
      claim('data', { volumeName: 'disk' }),
      claim('old', { volumeName: 'tape' }),
      claim('new', { storageClassName: 'fast' }),
      object(
        'storage.k8s.io/v1',
        'VolumeAttachment',
        { name: 'csi-1' },
        {
          spec: { attacher: 'lab', nodeName: 'deleted', source: { persistentVolumeName: 'disk' } },
        },
      ),
      podOn('up', 'db', { volumes: [claimed('data')] }),
      podOn('down', 'web', { volumes: [claimed('old')] }, ['example.com/backup']),
    );
    for (const name of ['data', 'old']) await setStatus(`pvc/${name}`, { phase: 'Bound' });
    await shop('delete', 'pod/web', 'pvc/old', '--wait=false');
    const involvedObject = { kind: 'Pod', namespace: 'shop', name: 'db' };
    const warning = {
      involvedObject,
      type: 'Warning',
      reason: 'FailedAttachVolume',
      message: 'Multi-Attach \u001b[2J',
    };
    await cluster.apply(object('v1', 'Event', { name: 'db.1', namespace: 'shop' }, warning));
    await shop('create', 'role', 'pods', '--verb=get', '--resource=pods');
    await shop('create', 'rolebinding', 'pods', '--role=pods', '--serviceaccount=shop:developer');
    const desk = await Workstation.of(cluster, { developer: await kubeconfigOf(cluster, 'developer', 'shop') });
    const kubeconfig = await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc');
    await startController(cluster.host, ['--interval', '1s', '--kubeconfig', kubeconfig]);
    const uid = await cluster.kubectl('get', 'volumeattachment', 'csi-1', '-o', 'jsonpath={.metadata.uid}');
    const objects = new Objects(cluster);
    const leak = await objects.leak(uid, 'Reported StrandedAttachment');

    const [old, web] = await desk.explain('persistentvolumeclaim/old -n shop');
    expect([old.state, reasonsOf(old), web.name, reasonsOf(web)]).toEqual([
      'Terminating',
      ['ClaimInUse'],
      'web',
      ['NodeNotReady', 'Finalizer'],
    ]);
    expect(web.causes[1].message).toContain('It was set by kubectl-create');
    expect((await desk.explain('pvc new --namespace shop'))[0].causes[0].message).toContain(
      'StorageClass fast does not exist',
    );

    // The context gives the namespace, and a user who may only read pods.
    const [limited] = await desk.explain('po/web --context developer');
    expect(reasonsOf(limited)).toEqual(['Kubelet', 'Finalizer']);
    expect(limited.unseen.map((line) => line.split('needs ')[1]).sort()).toEqual([
      'get on nodes',
      'list on events in shop',
      'list on leaks and nodereports',
    ]);
    expect(await desk.type('kubectl allocgc explain pvc/old --context developer')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('needs get on persistentvolumeclaims in shop'),
    });

    const { status, stdout } = await desk.type('kubectl allocgc explain pods/db -n shop');
    expect([status, stdout]).toEqual([
      0,
      expect.stringMatching(/deleted node deleted[^]*Multi-Attach \\u001b[^]*\nNext /),
    ]);
    expect(commandIn(stdout, 'kubectl allocgc')).toBe(`kubectl allocgc approve ${uid} --node allocgc-controller`);
    expect(await desk.type('kubectl allocgc explain pod/db')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^kubectl allocgc: the namespace default has no pod db/),
    });

    const said = async (line: string) => (await desk.type(line)).stdout;
    expect(await said('kubectl allocgc --help')).toContain('Usage: kubectl allocgc');
    expect(await said('kubectl __complete allocgc explain -n shop pod/d')).toBe('pod/db\n:4\n');
    expect(await said('kubectl allocgc get leaks -o name')).toBe(`${uid}\n`);
    expect(await said('kubectl allocgc nodes')).toContain('allocgc-controller');
    await desk.type(`kubectl allocgc hold leak/${leak.metadata.name}`);
    await objects.leak(uid, 'Reported StrandedAttachment', (one) => one.status.hold);
    await desk.type(`kubectl allocgc release ${uid.slice(0, 8)}`);
    await objects.leak(uid, 'Reported StrandedAttachment', (one) => !one.status.hold);
    await desk.type('kubectl allocgc pause');
    expect((await desk.type(`kubectl allocgc approve ${uid}`)).stderr).toContain('Run `kubectl allocgc resume`');
    await desk.type('kubectl allocgc resume');
    await objects.report('allocgc-controller', (report) => report.status.fleet?.pause?.isOn === false);

    // Under its own name it gives the same answer, and a command that reaches the same cluster.
    expect(await desk.type(commandIn(await said('allocgc explain pod/db -n shop'), 'allocgc approve'))).toMatchObject({
      status: 0,
    });
    const collected = await objects.leak(uid, 'Collected StrandedAttachment');
    expect(collected.status.resources).toMatchObject([{ kind: 'volume-attachment', id: 'csi-1' }]);
    expect(reasonsOf((await desk.explain('pod/db -n shop'))[0])).toEqual(['Kubelet', 'AgentAbsent']);
  },
);
