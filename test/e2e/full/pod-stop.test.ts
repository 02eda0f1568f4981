import { mkdirSync, readFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { expect } from '@jest/globals';
import { Agent, allocgc, audit } from '../../lab/allocgc.ts';
import { IMAGE } from '../../lab/docker.ts';
import type { Spec } from '../../lab/jobs.ts';
import { Kubernetes, pod } from '../../lab/kubernetes.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const SECRET = 'hunter2';
/** The kubelet counts in whole seconds, and a container notes that it lives a few times a second. */
const SLACK_S = 1.5;

/** Writes a line with the time to the pod's file on the host. */
const note = (what: string) => `read now idle </proc/uptime; echo "$now ${what}" >>/notes/events`;
const exec = (name: string, then: string) => ({
  exec: { command: ['sh', '-c', `${note(`${name} hook`)}; ${then} # ${SECRET}`] },
});

/** It ends a second after its stop signal, unless it is stubborn. */
function container(name: string, preStop?: Spec, { isStubborn = false, first = ':', ...more } = {} as Spec): Spec {
  const onSignal = `${note(`${name} signal`)}${isStubborn ? '' : `; sleep 1; ${note(`${name} end`)}; exit`}`;
  const beat = isStubborn ? note(`${name} end`) : ':';
  const script = `${first}\ntrap '${onSignal}' TERM; ${note(`${name} ready`)}; while :; do ${beat}; sleep 0.2 & wait $!; done`;
  return {
    ...{ name, image: IMAGE, imagePullPolicy: 'Never', command: ['sh', '-c', script] },
    volumeMounts: [{ name: 'notes', mountPath: '/notes' }],
    lifecycle: preStop && { preStop },
    ...more,
  };
}

const SIDECAR = { restartPolicy: 'Always' };
const SERVER = `mkdir -p /www/cgi-bin; cat >/www/cgi-bin/quit <<'END'
#!/bin/sh
${note('web hook $QUERY_STRING $HTTP_COOKIE')}; sleep 6; printf 'Status: 500\\r\\n\\r\\n'
END
chmod +x /www/cgi-bin/quit; httpd -p 9901 -h /www`;
const httpGet = { port: 'admin', path: '/cgi-bin/quit?now', httpHeaders: [{ name: 'Cookie', value: SECRET }] };

const PODS = {
  orderly: {
    terminationGracePeriodSeconds: 40,
    initContainers: [container('first', undefined, SIDECAR), container('second', exec('second', 'sleep 1'), SIDECAR)],
    containers: [
      container('fails', exec('fails', 'exit 3')),
      container('drains', exec('drains', 'sleep 3')),
      container('web', { httpGet }, { first: SERVER, ports: [{ name: 'admin', containerPort: 9901 }] }),
      container('sleeps', { sleep: { seconds: 10 } }),
    ],
  },
  overdue: {
    terminationGracePeriodSeconds: 8,
    initContainers: [container('proxy', undefined, { ...SIDECAR, isStubborn: true })],
    containers: [container('hangs', exec('hangs', 'sleep 600'), { isStubborn: true })],
  },
};

/** The seconds that must pass after a stop has begun. A busy machine only makes an event later. */
const EARLIEST: Record<string, Record<string, number>> = {
  orderly: { 'drains signal': 3, 'web signal': 6, 'sleeps signal': 10, 'second signal': 11, 'first signal': 12 },
  overdue: { 'hangs signal': 8, 'hangs end': 10, 'proxy signal': 8, 'proxy end': 10 },
};

/** Starts a pod, and returns its UID once all of its containers are ready for a signal. */
async function start(cluster: Kubernetes, name: string, spec: { containers: Spec[]; initContainers?: Spec[] }) {
  const path = cluster.host.file('notes', name);
  mkdirSync(path, { recursive: true });
  const uid = await cluster.place(pod(name, '', {}, { ...spec, volumes: [{ name: 'notes', hostPath: { path } }] }));
  const count = spec.containers.length + (spec.initContainers?.length ?? 0);
  await until(
    `${name} runs`,
    () => linesOf(cluster.host, name).filter((line) => line.endsWith('ready')).length === count,
    180,
  );
  return uid;
}

const linesOf = (host: LabHost, name: string) =>
  readFileSync(host.file('notes', name, 'events'), 'utf8')
    .trim()
    .split('\n');

/** When each event last happened, in seconds since the machine's boot. */
const eventsOf = (host: LabHost, name: string): Record<string, number> =>
  Object.fromEntries(
    linesOf(host, name)
      .filter((line) => !line.endsWith('ready'))
      .map((line) => [line.replace(/^\S+ /, ''), parseFloat(line)]),
  );

scenario(
  "a deleted node's pods stop as the kubelet stops their twins: hooks first, one period, and sidecars last",
  async (lab) => {
    const host = await lab.host();
    const cluster = await Kubernetes.startNode(host, await lab.host());
    const names = Object.keys(PODS);
    const startAll = (suffix: string) =>
      Promise.all(Object.entries(PODS).map(([name, spec]) => start(cluster, name + suffix, spec)));
    // A server on the node itself, which a pod's hook names.
    const bystander = await host.start('bystander', ['busybox', 'httpd', '-f', '-vv', '-p', '8099']);
    const elsewhere = container('main', { httpGet: { host: host.ip, port: 8099, path: '/quit' } });
    const [uids, , stray] = await Promise.all([
      startAll(''),
      startAll('-twin'),
      start(cluster, 'stray', { containers: [elsewhere] }),
    ]);
    const twinsDeletedAt = uptime();
    await cluster.kubectl('delete', 'pod', ...names.map((name) => `${name}-twin`));

    const agent = await Agent.start(host);
    await agent.passes(2);
    await cluster.kubelet.stop('KILL');
    await cluster.kubectl('delete', 'node', host.name);
    await cluster.kubectl('delete', 'pod', '--all', '--force');
    await agent.sees(uids[0], 'Suspected NodeDeleted');
    const shown = await Promise.all(
      [
        ['sweep', '--dry-run', uids[0]],
        ['explain', uids[0]],
        ['scan', '-o', 'json'],
      ].map(async (args) => (await allocgc(host, args)).stdout),
    );
    expect(shown[0]).toContain('run the preStop httpGet hook of container web');
    for (const uid of [...uids, stray]) await agent.sees(uid, 'Collected NodeDeleted', 150);

    for (const [i, name] of names.entries()) {
      const [ours, kubelets] = [eventsOf(host, name), eventsOf(host, `${name}-twin`)];
      expect(Object.keys(ours).sort()).toEqual(Object.keys(kubelets).sort());
      const firstStep = audit(host).find(({ owner }) => owner.id === uids[i])!;
      const beganAt = uptime() - (Date.now() - Date.parse(firstStep.time)) / 1000;
      const tooSoon = (times: Record<string, number>, from: number) =>
        Object.entries(EARLIEST[name]).filter(([event, seconds]) => !(times[event] - from >= seconds - SLACK_S));
      expect([tooSoon(ours, beganAt), tooSoon(kubelets, twinsDeletedAt)]).toEqual([[], []]);
    }
    for (const suffix of ['', '-twin']) {
      const inOrder = (name: string, ...events: string[]) => {
        const times = eventsOf(host, name + suffix);
        expect(Object.keys(times)).toEqual(expect.arrayContaining(events));
        expect(events.toSorted((a, b) => times[a] - times[b])).toEqual(events);
      };
      inOrder('orderly', 'fails hook', 'fails signal', 'sleeps signal');
      inOrder('orderly', 'drains hook', 'drains signal', 'sleeps signal');
      inOrder('orderly', `web hook now ${SECRET}`, 'web signal', 'web end', 'second signal');
      inOrder('orderly', 'second hook', 'sleeps signal', 'sleeps end', 'second signal', 'second end', 'first signal');
      inOrder('overdue', 'hangs hook', 'proxy signal', 'hangs end');
      inOrder('overdue', 'hangs signal', 'proxy end');
    }

    const evidence = audit(host).flatMap((record) => record.evidence.filter((text) => text.includes('hook')));
    expect(new Set(evidence)).toEqual(
      new Set([
        'the preStop exec hook of fails failed: its command exited with status 3',
        'the preStop exec hook of hangs failed: it did not end within 8s',
        "the preStop httpGet hook of main failed: its host is not the pod's own address, so the request was not sent",
      ]),
    );
    await host.fetch(`http://${host.ip}:8099/test`);
    expect(bystander.log().match(/url:\S+/g)).toEqual(['url:/test']);
    const kept = ['ledger.json', 'audit.log'].map((file) => readFileSync(host.file('allocgc', file), 'utf8'));
    expect([...kept, ...shown, agent.daemon.log()].filter((text) => text.includes(SECRET))).toEqual([]);
  },
  8,
);
