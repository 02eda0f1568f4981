// How soon an operator's terminal shows a failed restore and stops a fleet, beside the same on the node itself.
import { type Agent, allocgc } from '../lab/allocgc.ts';
import { Fleet, STORES } from '../lab/fleet.ts';
import { inLab } from '../lab/lab.ts';
import { until } from '../lab/wait.ts';

const TARGET_S = { seen: 10, paused: 2 };
const seconds = (ms: number) => Math.round(ms / 100) / 10;
const when = (what: string, check: () => Promise<unknown>) => until(what, check).then(Date.now);

/** From the start of the command until the last agent's ledger has the pause. */
async function timeToPause(agents: Agent[], metric: string, command: () => Promise<unknown>): Promise<number> {
  const startedAt = Date.now();
  const paused = Promise.all(agents.map((one) => when('it is paused', () => one.metric(metric))));
  await command();
  return seconds(Math.max(...(await paused)) - startedAt);
}

const measure = (store: (typeof STORES)[number]) =>
  inLab(async (lab) => {
    const fleet = await Fleet.start(lab, store, 3);
    const [nomad] = fleet.clients;
    const old = await nomad.runWeb('web', 8080);
    const agents = await Promise.all(fleet.clients.map((one) => fleet.startAgent(one, [])));
    await nomad.failRestore(old);
    const failedAt = Date.now();
    const [local, remote] = await Promise.all([
      when('its agent has it', async () => (await agents[0].leaks()).states[old]?.endsWith('Terminated')),
      when('the fleet has it', async () => (await fleet.leaks()).states[old]?.endsWith('Terminated')),
    ]);
    return {
      store,
      'seen in /leaks': seconds(local - failedAt),
      'seen in get --fleet': seconds(remote - failedAt),
      'pause --fleet': await timeToPause(agents, 'fleet_paused', () => fleet.run(['pause', '--fleet'])),
      'pause on one node': await timeToPause([agents[0]], 'paused', () => allocgc(nomad.host, ['pause'])),
    };
  });

export async function terminal(): Promise<void> {
  const rows = [];
  for (const store of STORES) rows.push(await measure(store));
  console.log(`seen: seconds from when the server calls the restore failed (target: ${TARGET_S.seen})`);
  console.log(`pause: seconds from the start of the command until every agent shows it (target: ${TARGET_S.paused})`);
  console.table(rows);
}
