// The real loop, at its default timings, on an in-memory node that suffers a failed restore.
import { leaksOf } from '../../pkg/report/leak.ts';
import { renderTable } from '../../pkg/inspect/table.ts';
import { shortId } from '../../pkg/model/text.ts';
import { EPOCH } from './servers.ts';
import { World } from './world.ts';

const world = new World();
const { time, node, client } = world;
const say = (text: string) => console.log(`[${(time.now / 1000).toFixed(1).padStart(5)}s] ${text}`);
const sayWhoAnswers = () => say(`port 8080 answers from ${shortId(node.answers(8080)?.id ?? 'nobody')}`);

console.log('This node and its clock are simulated. The loop, verdicts, planner and teardown are the real ones.\n');
const old = await world.run();
const neighbour = await world.run({ name: 'neighbour', port: 8082 });
const untouched = node.remainsOf(neighbour).join();
world.startAgent();
await time.run(10_000);
say('allocgc runs in enforce mode beside two healthy jobs');
sayWhoAnswers();

let shown = '';
world.listener = {
  planned({ ledger }) {
    const leaks = leaksOf('demo', ledger, ledger.collected);
    const phases = leaks.map(({ status }) => status.phase).join();
    if (phases !== shown) console.log(`\n${renderTable(leaks, false, EPOCH + time.now)}`);
    shown = phases;
  },
  removed: ({ kind, detail }) => say(`removed ${kind}: ${detail}`),
};

client.failRestore(old, true);
say(`the Nomad client restarts, and fails to restore ${shortId(old.id)}`);
await time.run(60_000, () => node.workloads.length === 3 && node.workloads[2].running);
const replacement = node.workloads[2];
say(`its replacement ${shortId(replacement.id)} is running`);
sayWhoAnswers();

world.wake();
await time.run(120_000, () => shown === 'Collected');
sayWhoAnswers();

const healed = node.answers(8080) === replacement && node.remainsOf(old).length === 0;
const harmless = node.remainsOf(neighbour).join() === untouched && world.oracle.violations.length === 0;
say(
  healed && harmless ? 'healed, and the neighbour is untouched' : `NOT healed. ${world.oracle.violations.join('; ')}`,
);
process.exitCode = healed && harmless ? 0 : 1;
