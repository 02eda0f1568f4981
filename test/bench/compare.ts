// The processor time of a pass, beside that of the built checkout in EARLIER. Both agents run at once, on one host.
import { Agent } from '../lab/allocgc.ts';
import { PROJECT } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { rounded, usageOf } from '../lab/usage.ts';
import { sleep } from '../lab/wait.ts';
import { busyNode } from './pass.ts';
import { type Originals, recordOriginals } from './stand-in.ts';

const MEASURED_MS = 60_000;

const measure = (real: Originals, allocations: number, checkouts: Record<string, string>) =>
  inLab(async (lab) => {
    const { host } = await busyNode(lab, real, allocations);
    const rows = Object.entries(checkouts).map(async ([name, checkout], i) => {
      const args = ['run', '--interval', '1s', '--state-dir', host.file(name), '--listen', `127.0.0.1:${9753 + i}`];
      const agent = await Agent.serve(host, args, 9753 + i, { checkout });
      const read = async () => ({
        passes: (await agent.metric('reconcile_duration_seconds_count'))!,
        ...usageOf(agent.daemon),
      });
      await sleep(MEASURED_MS / 4);
      const before = await read();
      await sleep(MEASURED_MS);
      const after = await read();
      if (!(await agent.get('/readyz'))) throw new Error(`the passes were blind: ${agent.daemon.log()}`);
      const passes = after.passes - before.passes;
      const cpuMs = rounded((1000 * (after.cpuSeconds - before.cpuSeconds)) / passes);
      return { allocations, name, passes, cpuMs, residentMB: Math.round(after.residentMB) };
    });
    return Promise.all(rows);
  });

export async function compare(): Promise<void> {
  const earlier = process.env.EARLIER;
  if (!earlier) throw new Error('set EARLIER to a built checkout to compare with');
  const real = await recordOriginals();
  const checkouts = { earlier, this: PROJECT };
  console.log('cpuMs: the processor time of one pass, with its commands');
  console.table([...(await measure(real, 10, checkouts)), ...(await measure(real, 100, checkouts))]);
}
