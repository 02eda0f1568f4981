// What a quiet agent asks of Nomad at its default interval, beside a pass that asks for everything.
import { Agent, scan } from '../lab/allocgc.ts';
import { countingProxy } from '../lab/counting-proxy.ts';
import { inLab } from '../lab/lab.ts';
import { rounded } from '../lab/usage.ts';
import { sleep } from '../lab/wait.ts';

/** Two blocking queries run out in 11 min. The agent reads everything again once an hour, which takes 61 to include. */
const MINUTES = Number(process.env.MINUTES ?? 11);

export const traffic = () =>
  inLab(async (lab) => {
    const { host, nomad } = await lab.node();
    await Promise.all(Array.from({ length: 10 }, (_, n) => nomad.runWeb(`web${n}`, 8080 + n)));
    const [ofScan, ofAgent] = [await countingProxy(host, 4848), await countingProxy(host, 4849)];
    // The servers take a moment to record that the allocations are healthy.
    await sleep(20_000);
    const { stderr } = await scan(host, [], { env: ofScan.env });
    if (!stderr.includes('10 wanted')) throw new Error(`not all are wanted: ${stderr}`);
    const whole = await ofScan.counts();

    const agent = await Agent.start(host, ['--mode', 'enforce'], { env: ofAgent.env });
    const state = async () => ({
      ...(await ofAgent.counts()),
      passes: (await agent.metric('reconcile_duration_seconds_count'))!,
    });
    const before = await state();
    await sleep(MINUTES * 60_000);
    const after = await state();
    if (await agent.metric('blind')) throw new Error('the agent is blind');

    const passes = after.passes - before.passes;
    const row = (by: string, requests: number, bytes: number, plainBytes: number) => ({
      by,
      requests: rounded(requests, 2),
      kB: rounded(bytes / 1000, 2),
      share: `1/${rounded(whole.bytes / bytes)}`,
      'kB uncompressed': rounded(plainBytes / 1000, 2),
      'share uncompressed': `1/${rounded(whole.plainBytes / plainBytes)}`,
    });
    console.log(`for each of ${passes} passes in ${MINUTES} min, with 10 allocations (reach: a share of 1/20)`);
    console.table([
      row('a pass that asks for everything', whole.paths.length, whole.bytes, whole.plainBytes),
      row(
        'the quiet agent',
        (after.paths.length - before.paths.length) / passes,
        (after.bytes - before.bytes) / passes,
        (after.plainBytes - before.plainBytes) / passes,
      ),
    ]);
  });
