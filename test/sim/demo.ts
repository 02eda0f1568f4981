// The real loop, at its default timings, on an in-memory node that suffers a failed restore.
import { leaksOf } from '../../pkg/report/leak.ts';
import { renderTable } from '../../pkg/inspect/table.ts';
import { shortId } from '../../pkg/model/text.ts';
import { EPOCH } from './servers.ts';
import { World } from './world.ts';

const world = new World();
const { time, node, client } = world;
const log = (text: string) => console.log(`[${(time.now / 1000).toFixed(1).padStart(5)}s] ${text}`);
const logWhoAnswers = () => log(`Port 8080 leads to ${shortId(node.answers(8080)?.id ?? 'nothing')}.`);

console.log('The node and its clock are simulated. The code that finds and removes the leak is real.\n');
const old = await world.run();
const neighbour = await world.run({ name: 'neighbour', port: 8082 });
const untouched = node.remainsOf(neighbour).join();
world.startAgent();
await time.run(10_000);
log('allocgc runs in enforce mode on a node with two healthy jobs.');
logWhoAnswers();

let shown = '';
world.listener = {
  planned({ ledger }) {
    const leaks = leaksOf('demo', ledger, ledger.collected);
    const phases = leaks.map(({ status }) => status.phase).join();
    if (phases !== shown && phases === 'Suspected') {
      log('allocgc finds a leak:');
      console.log(`\n${renderTable(leaks, false, EPOCH + time.now)}`);
    }
    if (phases !== shown && phases === 'Collecting') log('The grace period is over, so allocgc removes the leak.');
    shown = phases;
  },
  removed: ({ kind, detail }) => log(`  Removed ${kind}: ${detail}`),
};

client.failRestore(old, true);
log(`The Nomad client restarts, and fails to restore allocation ${shortId(old.id)}.`);
await time.run(60_000, () => node.workloads.length === 3 && node.workloads[2].running);
const replacement = node.workloads[2];
log(`Nomad starts a replacement, ${shortId(replacement.id)}.`);
logWhoAnswers();

world.wake();
await time.run(120_000, () => shown === 'Collected');
logWhoAnswers();

const healed = node.answers(8080) === replacement && node.remainsOf(old).length === 0;
const harmless = node.remainsOf(neighbour).join() === untouched && world.oracle.violations.length === 0;
log(
  healed && harmless
    ? 'The replacement has its port, and the other job was not touched.'
    : `The demo FAILED. ${world.oracle.violations.join('; ')}`,
);
process.exitCode = healed && harmless ? 0 : 1;
