// `allocgc --help`, and `allocgc scan` beside 10 real allocations, in turn with a bare `node -e 0`.
import { ALLOCGC } from '../lab/allocgc.ts';
import type { LabHost } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { median, rounded } from '../lab/usage.ts';
import { quietNode } from './idle.ts';

const ROUNDS = 21;
const COMMANDS = [
  { name: 'node -e 0', words: ['node', '-e', '0'] },
  { name: 'allocgc --help', words: [...ALLOCGC, '--help'], aim: 2 },
  { name: 'allocgc scan', words: [...ALLOCGC, 'scan'], aim: 6 },
];

/** The shell inside the host does the timing, so that entering the host is not counted. */
const TIMED = 'TIMEFORMAT="%3R %3U %3S"; time "$@" >/dev/null 2>&1';

/** A lab host has none of the caller's variables, such as NODE_EXTRA_CA_CERTS, which makes a bare Node slow. */
async function timeOf(host: LabHost, words: string[]): Promise<{ wallMs: number; processorMs: number }> {
  const { status, stderr } = await host.attempt(['bash', '-c', TIMED, 'bash', ...words]);
  if (status !== 0) throw new Error(`${words.join(' ')} exited with ${status}`);
  const [wall, user, system] = stderr.split(' ').map((seconds) => Number(seconds) * 1000);
  return { wallMs: wall, processorMs: user + system };
}

export const commands = () =>
  inLab(async (lab) => {
    const host = await quietNode(lab);
    const times = COMMANDS.map((): Awaited<ReturnType<typeof timeOf>>[] => []);
    for (let round = 0; round < ROUNDS; round++) {
      for (const [i, { words }] of COMMANDS.entries()) times[i].push(await timeOf(host, words));
    }
    const medians = times.map((runs) => ({
      wallMs: Math.round(median(runs.map(({ wallMs }) => wallMs))),
      processorMs: Math.round(median(runs.map(({ processorMs }) => processorMs))),
    }));
    console.log(`medians of ${ROUNDS} runs; processor time includes children`);
    console.table(
      COMMANDS.map(({ name, aim }, i) => ({
        command: name,
        wallMs: medians[i].wallMs,
        timesBare: rounded(medians[i].wallMs / medians[0].wallMs),
        ...(aim && { aim }),
        processorMs: medians[i].processorMs,
        processorTimesBare: rounded(medians[i].processorMs / medians[0].processorMs),
      })),
    );
  });
