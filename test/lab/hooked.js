// allocgc with a step hook. LAB_FAULT is "ACTION WHEN STEP [OWNER]", as in "crash after rules" or "fail before lease".
import { main } from '../../dist/cmd/allocgc/cli.js';

const [action, moment, target, owner] = process.env.LAB_FAULT.split(' ');

await main(process.argv.slice(2), async (when, step, owners) => {
  if (when !== moment || step !== target || (owner && !owners.some(({ id }) => id === owner))) return;
  if (action === 'crash') process.kill(process.pid, 'SIGKILL');
  if (action === 'fail') throw new Error('the test made this step fail');
  await new Promise(() => undefined);
});
