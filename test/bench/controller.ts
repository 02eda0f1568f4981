// What the controller asks of Nomad, and its memory, beside its own first pass, which lists everything.
// NODES=1000 chooses the sizes. With STORE=none the controller runs alone, with no API server and no reports.
import { readFileSync } from 'node:fs';
import type { Agent } from '../lab/allocgc.ts';
import { kubeconfigOf, reportingCluster } from '../lab/chart.ts';
import { startController } from '../lab/controller.ts';
import { type LabHost, PROJECT, script } from '../lab/lab-host.ts';
import { inLab, type Lab } from '../lab/lab.ts';
import { rounded, usageOf } from '../lab/usage.ts';
import { until } from '../lab/wait.ts';
import { type Originals, recordOriginals, STAND_IN } from './stand-in.ts';

const PASSES = 4;
const MOST_LEAKS = 1000;
const PATIENCE_S = 900;

type Asked = Record<'requests' | 'bytes' | 'unzipped', number>;

async function withStore(lab: Lab, nodes: number): Promise<{ host: LabHost; flags: string[] }> {
  if (process.env.STORE === 'none') return { host: await lab.host(), flags: [] };
  const cluster = await reportingCluster(lab);
  const program = script('test/bench/inside/copied-reports.ts', cluster.kubeconfig, nodes, Math.min(nodes, MOST_LEAKS));
  const copier = await cluster.host.start('reports', program);
  await copier.exited;
  if (copier.log().trim()) throw new Error(`the reports were not copied: ${copier.log().slice(0, 1000)}`);
  const kubeconfig = await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc');
  return { host: cluster.host, flags: ['--kubeconfig', kubeconfig, '--source', 'nomad'] };
}

/** Returns a function that waits for more passes, and gives their mean. */
function meter(controller: Agent) {
  const { host, pid } = controller.daemon;
  let before = { passes: 0, cpuSeconds: 0 };
  return async (count: number) => {
    const passes = await until(
      `${count} passes`,
      async () => {
        const ended = (await controller.metric('reconcile_duration_seconds_count')) ?? 0;
        return ended >= before.passes + count && (await controller.get('/readyz')) && ended;
      },
      PATIENCE_S,
    );
    const { cpuSeconds, residentMB } = usageOf(controller.daemon);
    const peakKiB = Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(host.at(`/proc/${pid}/status`), 'utf8'))![1]);
    const asked: Asked[] = JSON.parse((await host.fetch(`${STAND_IN}/passes`))!).slice(before.passes, passes);
    // A first listing may take several passes, and counts as one.
    const divisor = before.passes === 0 ? 1 : asked.length;
    const mean = (key: keyof Asked) => asked.reduce((sum, pass) => sum + pass[key], 0) / divisor;
    const cpuS = rounded((cpuSeconds - before.cpuSeconds) / divisor, 2);
    before = { passes, cpuSeconds };
    return {
      passes: asked.length,
      requests: Math.round(mean('requests')),
      kB: Math.round(mean('bytes') / 1000),
      unzippedKB: Math.round(mean('unzipped') / 1000),
      cpuS,
      residentMB: Math.round(residentMB),
      peakMB: Math.round((peakKiB * 1024) / 1e6),
    };
  };
}

async function measure(lab: Lab, real: Originals, nodes: number) {
  const { host, flags } = await withStore(lab, nodes);
  const file = host.write(host.file('originals.json'), JSON.stringify(real));
  await host.start('stand-in', ['node', `${PROJECT}test/bench/inside/many-allocations.js`, file, String(nodes)]);
  await until('the stand-in answers', () => host.fetch(`${STAND_IN}/passes`));
  host.env.NOMAD_ADDR = STAND_IN;
  const own = ['--interval', '3s', '--state-dir', host.file('allocgc')];
  const controller = await startController(host, [...flags, ...own]);
  const passes = meter(controller);
  const rows = [{ pass: 'first, lists everything (baseline)', ...(await passes(1)) }];
  rows.push({ pass: 'quiet', ...(await passes(PASSES)) });
  await host.fetch(`${STAND_IN}/busy`);
  await passes(1);
  rows.push({ pass: 'after one replacement', ...(await passes(PASSES)) });
  const warnings = controller.logLines().filter(({ level }) => !['info', 'debug'].includes(level));
  for (const { msg } of warnings.slice(0, 5)) console.log(`the controller warned: ${msg}`);
  return rows;
}

export async function controller(): Promise<void> {
  const real = await recordOriginals();
  console.log('reach: at 1,000 nodes a quiet pass has 10 requests, 100 kB and 200 MB; at 10,000, 1,074 MB at its peak');
  for (const nodes of (process.env.NODES ?? '1000,10000').split(',').map(Number)) {
    const rows = await inLab((lab) => measure(lab, real, nodes));
    console.log(`${nodes} nodes, each with 10 registered allocations and one more service name`);
    console.table(rows);
  }
}
