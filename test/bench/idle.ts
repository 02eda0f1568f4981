// Idle agents at their default timings beside 10 real allocations or pods, and a bare Node process.
import { readFileSync } from 'node:fs';
import { Agent, scan } from '../lab/allocgc.ts';
import { helmUpgrade, outsideAgent, reportingCluster } from '../lab/chart.ts';
import { Kubernetes, webPod } from '../lab/kubernetes.ts';
import { inLab } from '../lab/lab.ts';
import { Objects } from '../lab/objects.ts';
import { rounded, usageOf } from '../lab/usage.ts';
import { sleep } from '../lab/wait.ts';

const WARM_UP_S = 60;
const WATCH_S = 240;
const ACCOUNT = '/run/secrets/kubernetes.io/serviceaccount';

export const idle = () =>
  inLab(async (lab) => {
    const { host, nomad } = await lab.node();
    const cluster = await reportingCluster(lab);
    await Promise.all(Array.from({ length: 10 }, (_, n) => nomad.runWeb(`web${n}`, 8080 + n)));
    const { stderr } = await scan(host);
    if (!stderr.includes('10 wanted')) throw new Error(`not all are wanted: ${stderr}`);

    // The credentials that a pod has.
    const { users } = JSON.parse(readFileSync(await outsideAgent(cluster, 'pod'), 'utf8'));
    host.write(`${ACCOUNT}/token`, users[0].user.token);
    host.write(`${ACCOUNT}/namespace`, 'allocgc-hosts');
    host.write(`${ACCOUNT}/ca.crt`, readFileSync(cluster.host.file('pki/apiserver.crt'), 'utf8'));
    const inPod = { KUBERNETES_SERVICE_HOST: cluster.host.ip, KUBERNETES_SERVICE_PORT: '6443' };

    const node = await Kubernetes.startNode(await lab.host(), await lab.host());
    await helmUpgrade(node, { agent: { enabled: false } });
    for (let n = 0; n < 10; n++) await node.place(webPod(`web${n}`, 8080 + n));
    await node.kubectl('wait', '--for=condition=Ready', 'pod', '--all', '--timeout=180s');

    const start = async (name: string, port: number, env = {}, on = host) => {
      const flags = ['--mode', 'enforce', '--node-name', name, '--state-dir', on.file(name), '--listen', `:${port}`];
      return (await Agent.serve(on, ['run', ...flags], port, { env })).daemon;
    };
    const processes = Object.entries({
      'bare Node': await host.start('bare', ['node', '--eval', 'setInterval(() => {}, 30_000)']),
      agent: await start('plain', 9753),
      'agent that reports, as in a pod': await start('pod', 9754, inPod),
      'agent that reports, by --kubeconfig': await start('outside', 9755, {
        ALLOCGC_KUBECONFIG: await outsideAgent(cluster, 'outside'),
      }),
      'agent on a Kubernetes node, reporting by --kubeconfig': await start(
        node.host.name,
        9753,
        { ALLOCGC_KUBECONFIG: node.kubeconfig },
        node.host,
      ),
    });
    for (const name of ['pod', 'outside']) await new Objects(cluster).report(name, ({ status }) => status.lastGoodPass);
    await new Objects(node).report(node.host.name, ({ status }) => status.lastGoodPass);

    await sleep(WARM_UP_S * 1000);
    const samples = [];
    for (let second = 0; second <= WATCH_S; second++, await sleep(1000)) {
      samples.push(processes.map(([, daemon]) => usageOf(daemon)));
    }
    console.log(`over ${WATCH_S} s; the most resident (reach: 100 MB), and a core's share with children (reach: 1%)`);
    console.table(
      processes.map(([process], i) => ({
        process,
        residentMB: Math.round(Math.max(...samples.map((all) => all[i].residentMB))),
        percent: rounded(((samples.at(-1)![i].cpuSeconds - samples[0][i].cpuSeconds) / WATCH_S) * 100, 2),
      })),
    );
  });
