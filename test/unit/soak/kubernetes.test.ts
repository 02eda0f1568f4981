import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import {
  faultsSeen,
  harmfulCalls,
  harmfulSteps,
  requestsLost,
  restarts,
  sha256,
} from '../../soak/kubernetes/checks.ts';
import { type Outage, parseNotes, type Pod, sandboxesOf, type Sighting } from '../../soak/kubernetes/history.ts';
import { dataLost, SECTOR, SEED_BYTES } from '../../soak/kubernetes/volumes.ts';
import { scratch } from '../scratch.ts';

/** Created at 10 s and deleted at 60 s. It starts at 40 s, after a slow pull. */
const web = (notes = '40 start\n41 beat\n59 beat'): Pod => ({
  name: 'web-1',
  uid: 'uid-web',
  number: 1,
  port: 8080,
  claims: ['data'],
  from: 10_000,
  deletedAt: 60_000,
  notes: parseNotes(notes),
});
const other: Pod = { ...web(''), name: 'old', uid: 'uid-old', from: 0, deletedAt: 1000 };
const sandbox = { id: 'abc', pod: 'uid-web', address: '10.244.0.2', namespace: 'cni-1-2', started: false };
const waiting = { at: 12_000, sandboxes: [sandbox] };
const started = { at: 39_000, sandboxes: [{ ...sandbox, started: true }] };
const STAGING = `/plugins/kubernetes.io/csi/lab/${sha256('ext-data')}/globalmount`;

function harm(seconds: number, owner: string, id: string, seen: Sighting[], outages: Outage[] = [], pod = web()) {
  const record = { time: new Date(seconds * 1000).toISOString(), step: 'x', owner: { id: owner }, resources: [{ id }] };
  return harmfulSteps([record], [pod, other], sandboxesOf(seen, [pod], outages)).length;
}

describe("the churn's check of the audit log", () => {
  test.each([
    ['a starting pod', 11, 'uid-web', 'x', 1],
    ["a starting pod's sandbox", 20, 'sandbox-abc', 'x', 1],
    ['its namespace', 20, 'x', '/run/netns/cni-1-2', 1],
    ['its lease', 20, 'x', '/var/lib/cni/networks/pods/10.244.0.2', 1],
    ['its address as an owner', 20, 'address-10.244.0.2', 'x', 1],
    ['its cgroup', 50, 'x', 'kubepods/besteffort/poduid-web', 1],
    ['its staging mount', 50, 'uid-old', STAGING, 1],
    ['its staged disk', 50, 'x', '/volumeDevices/staging/data', 1],
    ['a pod in its termination period', 62, 'uid-web', 'x', 1],
    ['a pod that has ended, and its sandbox', 64, 'uid-web', 'abc', 0],
    ['a volume before the pod is created', 9, 'x', STAGING, 0],
    ["another pod's use of its volume", 50, 'uid-old', '/volumeDevices/publish/data/uid-old', 0],
    ['another address', 20, 'x', '/var/lib/cni/networks/pods/10.244.0.20', 0],
  ])('%s', (_, seconds, owner, id, complaints) => {
    expect(harm(seconds, owner, id, [waiting, started])).toBe(complaints);
  });

  test('a deleted pod is live for as long as it writes to its log', () => {
    expect(harm(70, 'uid-web', 'x', [], [], web('40 start\n71 beat'))).toBe(1);
  });

  test('a start that was harmed counts, though its sandbox never ran and was replaced', () => {
    const replaced = { at: 21_000, sandboxes: [{ ...sandbox, id: 'def' }] };
    expect([20, 22].map((at) => harm(at, 'sandbox-abc', 'x', [waiting, replaced]))).toEqual([1, 0]);
  });

  test("only containerd's end makes a leak of a sandbox, and only of one that has not started", () => {
    const after = (of: Outage['of'], seen: Sighting[]) =>
      harm(50, 'sandbox-abc', 'x', seen, [{ of, from: 45_000, to: 46_000 }]);
    expect([after('containerd', [waiting]), after('kubelet', [waiting]), after('containerd', [started])]).toEqual([
      0, 1, 1,
    ]);
  });
});

test("the churn counts allocgc's calls for a live pod's volume, and not the kubelet's", () => {
  const calls = (client: string, at: number) =>
    harmfulCalls([{ method: 'NodeUnstageVolume', volumeId: 'ext-data', path: '/x', at, client }], [web()]).length;
  expect([calls('grpc-node-js/1', 50_000), calls('grpc-node-js/1', 70_000), calls('grpc-go/1', 50_000)]).toEqual([
    1, 0, 0,
  ]);
});

test('the churn counts a restart, unless a daemon was stopped during the start before it', () => {
  const after = (from: number) =>
    restarts([web('40 start\n55 start')], [{ of: 'containerd', from, to: from + 1000 }]).length;
  expect([after(50_000), after(41_000), restarts([web()], []).length]).toEqual([1, 0, 0]);
});

test("the churn counts a request that fails, or that another pod answers, between a pod's first answer and its deletion", () => {
  const lost = (...answers: string[]) =>
    requestsLost(
      [web()],
      answers.map((answer, i) => ({ at: 45_000 + i * 5000, port: 8080, answer })),
    ).length;
  expect([lost('web-1', '', 'web-1'), lost('web-1', 'web-1', 'old'), lost('', 'web-1', 'web-1', '')]).toEqual([
    1, 1, 0,
  ]);
});

test('the churn counts a fault that a pod saw before its deletion', () => {
  expect(['50 beat scratch', '61 beat scratch', '50 beat'].map((note) => faultsSeen([web(note)]).length)).toEqual([
    1, 0, 0,
  ]);
});

describe("the churn's check of the volumes", () => {
  const seed = Buffer.alloc(2 * SEED_BYTES, 7);

  test('it notices a changed seed, a lost line and a lost file', () => {
    const backing = `${scratch}/files`;
    const lost = (files: Record<string, string | Buffer>) => {
      rmSync(backing, { recursive: true, force: true });
      mkdirSync(backing);
      for (const [name, content] of Object.entries(files)) writeFileSync(`${backing}/${name}`, content);
      return dataLost([{ name: 'data', block: false, backing, seed }], [web()]).length;
    };
    const whole = { seed, 'web-1': 'web-1\nweb-1\n' };
    const cases = [whole, { ...whole, seed: seed.subarray(1) }, { ...whole, 'web-1': 'web-1\n' }, { seed }];
    expect(cases.map(lost)).toEqual([0, 1, 1, 1]);
  });

  test("it notices one changed byte of a disk, and a pod's lost write", () => {
    const backing = `${scratch}/disk`;
    const lost = (content: Buffer) => {
      writeFileSync(backing, content);
      return dataLost([{ name: 'data', block: true, backing, seed }], [web()]).length;
    };
    const whole = Buffer.from(seed);
    whole.write('web-1', SEED_BYTES + SECTOR);
    expect([whole, Buffer.from(whole).fill(0, seed.length - 1), seed].map(lost)).toEqual([0, 1, 1]);
  });
});
