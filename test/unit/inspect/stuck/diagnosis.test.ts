import { describe, expect, test } from '@jest/globals';
import { PLAIN } from '../../../../pkg/inspect/colour.ts';
import { diagnoseClaim } from '../../../../pkg/inspect/stuck/claim.ts';
import { describeDiagnosis } from '../../../../pkg/inspect/stuck/diagnosis.ts';
import { diagnosePod } from '../../../../pkg/inspect/stuck/pod.ts';
import { agentOf, ago, DELETED, type Given, lookupsIn, named, nodeThatIs, podOf, READY, reasonsOf } from './given.ts';

const PENDING = { phase: 'Pending' };
const USES = { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }] };
const STUCK = {
  phase: 'Reported',
  reason: 'StuckStopping',
  message: "it is busy; run `kill 7`. Also, a mount is in it; run `umount -- 'a; b. Also, c'`",
} as const;
const PROTECTED = { deletionTimestamp: ago(60), finalizers: ['kubernetes.io/pvc-protection'] };

const ending = (metadata = {}) => [podOf('web', {}, READY, { ...DELETED, ...metadata })];
const claim = (spec = {}, phase = 'Bound', metadata = {}) => [
  named('data', { spec: { accessModes: ['ReadWriteOnce'], volumeName: 'disk', ...spec }, status: { phase } }, metadata),
];
const attached = (nodeName: string, status: object = { attached: true }, metadata = {}) => [
  named('csi-1', { spec: { attacher: 'ebs', nodeName, source: { persistentVolumeName: 'disk' } }, status }, metadata),
];
const starting = { pods: [podOf('web', USES, PENDING)], claims: claim() };
const twoNodes = (status: string) => [nodeThatIs('a', 'True'), nodeThatIs('b', status)];
const blindTo = (source: string) => [
  agentOf('a', {}, undefined, { blind: [{ source, reason: 'Timeout', message: 'no answer' }] }),
];
const web = (given: Given) => diagnosePod('web', lookupsIn(given));
const data = (given: Given) => diagnoseClaim('data', lookupsIn(given));

// prettier-ignore
test.each<[string, Given, string[], string]>([
  ['is healthy', { pods: [podOf('web')] }, [], 'Nothing needs to be done.'],
  ['is healthy on a node without an agent', { pods: [podOf('web')], agents: [] }, [], 'check what it could not see'],
  ['has its grace period left', { pods: ending({ deletionTimestamp: ago(-20) }) }, ['GracePeriod'], '20 s left'],
  ['is past its grace period', { pods: ending() }, ['Kubelet'], 'Terminating for 10m'],
  ['waits only for a finalizer', { pods: ending({ deletionGracePeriodSeconds: 0, finalizers: ['constructor'] }) }, ['Finalizer'], 'skips that cleanup'],
  ['is on a deleted node', { pods: ending(), nodes: [] }, ['NodeDeleted'], 'Check with its provider'],
  ['is on a node that is not ready', { pods: ending(), nodes: [nodeThatIs('a', 'Unknown')] }, ['NodeNotReady'], 'Only if its provider shows'],
  ['is on a node that cannot be read', { pods: ending(), nodes: 403 }, ['Kubelet'], 'needs get on nodes'],
  ['has no agent', { pods: ending(), agents: [agentOf('b')] }, ['Kubelet', 'AgentAbsent'], 'spec.nodeName=a'],
  ['has a silent agent', { pods: ending(), agents: [{ ...agentOf('a'), writtenAt: 0 }] }, ['Kubelet', 'AgentSilent'], 'out of date'],
  ['has a blind agent', { pods: ending(), agents: blindTo('kubernetes') }, ['Kubelet', 'AgentBlind'], 'no answer'],
  ['has an agent that is blind only to Nomad', { pods: ending(), agents: blindTo('nomad') }, ['Kubelet'], 'journalctl'],
  ['has a finding', { pods: ending(), agents: [agentOf('a', {}, STUCK)] }, ['Finding'], "Next      The agent on a advises: run `kill 7`. Then run `umount -- 'a; b. Also, c'`."],
  ['follows a leaked pod of its name', { pods: [podOf('web')], agents: [agentOf('a', { id: 'old' }, {})] }, ['Leak'], 'An earlier pod'],
  ['is gone, and has a leak', { agents: [agentOf('a', {}, {})] }, ['Leak'], '`allocgc approve uid-web --fleet --node a`'],
  ['is gone, and has been collected', { agents: [agentOf('a', {}, { phase: 'Collected' })] }, [], 'has removed what it left'],
  ['cannot be read, and has a leak', { pods: 403, agents: [agentOf('a', {}, {})] }, ['Leak'], 'needs get on pods in shop'],
  ['has no node', { pods: [podOf('web', { nodeName: undefined }, { ...PENDING, conditions: [{ type: 'PodScheduled', status: 'False', message: '0/3 nodes' }] })] }, ['NotScheduled'], '0/3 nodes'],
  ['crashes', { pods: [podOf('web', {}, { phase: 'Running', containerStatuses: [{ name: 'app', state: { waiting: { reason: 'CrashLoopBackOff' } } }] })] }, ['ContainerWaiting'], 'logs --previous --container app web'],
  ['lacks its claim', { ...starting, claims: [] }, ['ClaimMissing'], 'Create the claim data'],
  ['has a claim that is being deleted', { ...starting, claims: claim({}, 'Bound', PROTECTED) }, ['ClaimTerminating'], 'explain pvc/data'],
  ['has its volume on a deleted node', { ...starting, attachments: attached('b') }, ['StrandedAttachment'], 'Only its provider can show'],
  ['has its volume on a node that is not ready', { ...starting, attachments: attached('b'), nodes: twoNodes('False') }, ['AttachedElsewhere'], 'out-of-service'],
  ["has its volume on another pod's node", { ...starting, pods: [...starting.pods, podOf('old', { ...USES, nodeName: 'b' })], attachments: attached('b'), nodes: twoNodes('True') }, ['AttachedElsewhere'], 'explain pod/old'],
  ['has its volume on a node that cannot be read', { ...starting, attachments: attached('b'), nodes: 403 }, ['AttachedElsewhere'], 'needs get on nodes'],
  ['shares its volume with another node', { ...starting, claims: claim({ accessModes: ['ReadWriteMany'] }), attachments: attached('b') }, ['Kubelet'], 'describe pod web'],
  ['has a volume that cannot be detached', { ...starting, attachments: attached('b', { detachError: { message: 'busy' } }, DELETED) }, ['NotDetached'], 'ebs fails to detach it: busy'],
  ['has a volume that cannot be attached', { ...starting, attachments: attached('a', { attachError: { message: 'quota' } }) }, ['NotAttached'], 'quota'],
])('a pod that %s', async (_, given, reasons, text) => {
  const diagnosis = await web(given);
  expect(reasonsOf(diagnosis)).toEqual(reasons);
  expect(describeDiagnosis(diagnosis, PLAIN).join('\n')).toContain(text);
});

test("only a leak on the pod's own node takes its host port", async () => {
  const pods = [podOf('web', { containers: [{ ports: [{ hostPort: 8080 }] }] })];
  const other = { id: 'sandbox-1', name: undefined };
  const on = async (node: string, status: object) =>
    reasonsOf(await web({ pods, agents: [agentOf(node, other, status)] }));
  const cases = [
    on('a', { ports: [8080] }),
    on('b', { ports: [8080] }),
    on('a', { ports: [80] }),
    on('a', { ...STUCK, ports: [8080] }),
  ];
  expect(await Promise.all(cases)).toEqual([['PortTaken'], [], [], []]);
});

test("the Events are this pod's, of the past hour, and cannot control the terminal", async () => {
  const event = (message: string, seconds: number, uid = 'uid-web') =>
    named('e', { involvedObject: { uid }, reason: 'Failed', message, count: 2, lastTimestamp: ago(seconds) });
  const events = [event('new\n\u001b[2J', 60), event('old', 4000), event("another's", 60, 'other')];
  const lines = describeDiagnosis(await web({ pods: [podOf('web')], events }), PLAIN);
  expect(lines.slice(2)).toEqual([
    'Node      a',
    'Events    Failed, 1m ago, 2 times: new\\u000a\\u001b[2J',
    'Next      Nothing needs to be done.',
  ]);
});

test('a pod of which nothing is known is an error, and so are bad credentials', async () => {
  await expect(web({ agents: [agentOf('a', { namespace: 'other' }, {})] })).rejects.toThrow(
    'shop has no pod web, and no agent',
  );
  await expect(web({ agents: [{ ...agentOf('a'), writtenAt: 0 }] })).rejects.toThrow('a is silent');
  await expect(web({ pods: 401 })).rejects.toThrow('does not accept the credentials');
});

describe('a claim', () => {
  const pending = (storageClassName: string) => claim({ volumeName: undefined, storageClassName }, 'Pending');
  const classes = [
    named('slow', { provisioner: 'ebs' }),
    named('late', { provisioner: 'ebs', volumeBindingMode: 'WaitForFirstConsumer' }),
  ];

  // prettier-ignore
  test.each<[string, Given, string[], string]>([
    ['is bound', { claims: claim(), attachments: attached('a') }, [], 'Nothing needs to be done'],
    ['is attached to a deleted node', { claims: claim(), attachments: attached('b') }, ['StrandedAttachment'], 'delete volumeattachment csi-1'],
    ['has no class', { claims: pending('') }, ['ClaimPending'], 'Create a PersistentVolume'],
    ['names a missing class', { claims: pending('fast'), classes }, ['ClaimPending'], 'fast does not exist'],
    ['names a class that cannot be read', { claims: pending('fast'), classes: 403 }, ['ClaimPending'], 'has no volume of the StorageClass'],
    ['waits for its provisioner', { claims: pending('slow'), classes }, ['ClaimPending'], 'provisioner ebs runs'],
    ['waits for a pod', { claims: pending('late'), classes }, ['ClaimPending'], 'Start a pod'],
    ['has lost its volume', { claims: claim({}, 'Lost') }, ['ClaimLost'], 'data still exists'],
    ['is Terminating, with no pod', { claims: claim({}, 'Bound', PROTECTED) }, ['Finalizer'], 'kube-controller-manager'],
    ['is Terminating, with pods that cannot be listed', { claims: claim({}, 'Bound', PROTECTED), pods: 403 }, ['Finalizer'], 'needs list on pods'],
  ])('that %s', async (_, given, reasons, text) => {
    const [diagnosis] = await data(given);
    expect(reasonsOf(diagnosis)).toEqual(reasons);
    expect(describeDiagnosis(diagnosis, PLAIN).join('\n')).toContain(text);
  });

  test('that is Terminating is explained with each pod that keeps it', async () => {
    const pods = [
      podOf('web', USES, READY, DELETED),
      podOf('db', USES, READY, { ownerReferences: [{ kind: 'StatefulSet', name: 'db', controller: true }] }),
      podOf('job', USES, { phase: 'Succeeded' }),
      podOf('unplaced', { ...USES, nodeName: undefined }, PENDING),
      podOf('other'),
    ];
    const all = await data({ claims: claim({}, 'Bound', PROTECTED), pods, agents: [agentOf('a', {}, STUCK)] });
    expect(all.map((one) => [one.name, ...reasonsOf(one)])).toEqual([
      ['data', 'ClaimInUse', 'ClaimInUse', 'ClaimInUse'],
      ['web', 'Finding'],
      ['db'],
      ['job'],
    ]);
    expect([all[2].next, all[3].next].join()).toMatch(/its StatefulSet db.*`kubectl delete pod job --namespace shop`/);
  });
});
