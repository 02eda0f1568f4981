// nomad.ts SETUP: the contract, and what only this store does. NOMAD_TOKEN is a management token.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { beforeEach, test } from 'node:test';
import { sizeOf } from '../../pkg/fleet/nomad/formats.ts';
import { PATHS, ROOT } from '../../pkg/fleet/nomad/paths.ts';
import { nomadStore } from '../../pkg/fleet/nomad/store.ts';
import { variablesClient } from '../../pkg/fleet/nomad/variables-client.ts';
import { type Items, MAX_BYTES } from '../../pkg/fleet/nomad/variables.ts';
import { Refused } from '../../pkg/fleet/refused.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import { encodeLedger } from '../../pkg/reconcile/ledger-format.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { call } from '../../pkg/source/nomad/http.ts';
import { sleep, until } from '../lab/wait.ts';
import { leak, ledgerWith } from './agent.ts';
import { STALE, storeContract } from './contract.ts';
import { candidateIn, GRACE_MS, isConflict, ledgerIn, NEVER, newTerm, nodeIn, run, startAgent } from './subject.ts';

export interface NomadSetup {
  readonly binary: string;
  /** A node that the servers know. */
  readonly nodeId: string;
  /** The address of another cluster. */
  readonly withoutAcls: string;
  /** The last three have that one capability on all of the fleet's variables. */
  readonly tokens: Record<'agent' | 'controller' | 'operator' | 'nobody' | 'lister' | 'reader' | 'writer', string>;
}

const { binary, nodeId, withoutAcls, tokens }: NomadSetup = JSON.parse(process.argv[2]);

function variablesWith(env: NodeJS.ProcessEnv) {
  const connection = readConnection({ ...process.env, ...env });
  return variablesClient(() => connection, 'default');
}
const storeOf = (NOMAD_TOKEN: string) => nomadStore(variablesWith({ NOMAD_TOKEN }));
const admin = variablesWith({});
const [operator, controller] = [storeOf(tokens.operator), storeOf(tokens.controller)];
const here = { node: 'here', nodeId, store: storeOf(tokens.agent) };
const gone = { ...here, node: 'gone', nodeId: randomUUID() };
const leaseName = () => `controller-${randomUUID()}`;

/** The length of Raft's log. */
async function writes(): Promise<number> {
  const { body } = await call(() => readConnection(process.env), { path: '/v1/agent/self' });
  return Number(JSON.parse(body).stats.raft.last_log_index);
}

async function purge(prefix: string): Promise<void> {
  const { listed } = await admin.list({ prefix });
  for (const { path, index } of listed) if (!path.startsWith(PATHS.leaders)) await admin.delete({ path, cas: index });
}

beforeEach(() => purge(ROOT));

const nobody = storeOf(tokens.nobody);
storeContract({ here, gone, operator, operatorName: 'ana', controller, nobody, leaseName, writes });

test('a report that would pass 64 KiB keeps its counts and its worst leaks, and says what it left out', async (t) => {
  const resources = Array.from({ length: 30 }, (_, n) => ({ kind: 'mount', id: `/m/${n}`, detail: 'é"'.repeat(50) }));
  const some = (phase: 'Suspected' | 'Held' | 'Failed', length: number) =>
    Array.from({ length }, () => leak({ phase, resources }));
  await startAgent(t, here, ...some('Suspected', 80), ...some('Held', 3), ...some('Failed', 2));
  const { report, leaks, hidesHolds, variable } = (await operator.readNodes())[0];
  const unlisted = 85 - leaks.length;
  assert.ok(unlisted > 0 && sizeOf(variable.items) > MAX_BYTES / 2);
  assert.deepEqual(report?.status.counts, {
    leaks: 85,
    held: 3,
    resources: 85 * 30,
    findings: 0,
    forgotten: 0,
    unlisted,
  });
  assert.equal(
    leaks
      .slice(0, 6)
      .map(({ status }) => status.phase)
      .join(),
    'Failed,Failed,Held,Held,Held,Suspected',
  );
  assert.match(leaks[0].status.brief.resources, /30/);
  assert.equal(hidesHolds, false);

  await controller.mark((await controller.readNodes())[0], STALE);
  await startAgent(t, gone, ...some('Held', 80));
  assert.equal((await nodeIn(operator, 'gone')).hidesHolds, true);
});

const MALFORMED: Record<string, Items> = {
  'no version': { note: 'x' },
  'a later format': { version: '2' },
  'an item that is not JSON': { version: '1', report: '{', commands: '{', pause: '{' },
  'the wrong shape': { version: '1', report: '7', commands: '[{"action":"approve"}]', pause: '{"isOn":"no"}' },
  'all the room there is': { version: '1', x: 'x'.repeat(MAX_BYTES - 9) },
};

for (const [fault, items] of Object.entries(MALFORMED)) {
  test(`with ${fault}, a report is shown as unreadable, and commands and control count as a pause`, async (t) => {
    const agent = await startAgent(t, here, leak());
    for (const path of [PATHS.reports + gone.nodeId, PATHS.commands + nodeId, PATHS.control])
      await admin.write({ path, items });
    const bad = await nodeIn(operator, gone.nodeId);
    assert.match(bad.unreadable!, /is not a valid report/);
    assert.deepEqual([bad.hidesHolds, (await nodeIn(operator)).leaks.length], [true, 1]);
    await controller.mark(bad, STALE);
    assert.deepEqual((await nodeIn(operator, gone.nodeId)).stale, STALE);

    await agent.passUntil('the node is paused', () => agent.ledger.paused);
    const { pause } = await operator.readControl();
    assert.deepEqual([pause?.isOn, /allocgc\/control cannot be read/.test(pause!.reason!)], [true, true]);

    await operator.send(await nodeIn(operator), [{ action: 'resume' }], {});
    await agent.passUntil('the node is resumed', () => !agent.ledger.paused);
    await operator.setSwitch('pause', { isOn: false, at: new Date().toISOString() });
    assert.equal((await operator.readControl()).pause?.isOn, false);
  });
}

test('a token with a part of the rights sees the whole fleet, or an error', async (t) => {
  await startAgent(t, here, leak());
  assert.equal((await nodeIn(storeOf(tokens.reader))).leaks.length, 1);
  for (const token of [tokens.lister, tokens.writer, tokens.agent, '', randomUUID()])
    await assert.rejects(storeOf(token).readNodes(), Refused);
});

test('while ACLs are off, the caller has no name', async () => {
  assert.equal(await variablesWith({ NOMAD_ADDR: withoutAcls, NOMAD_TOKEN: '' }).whoAmI(), undefined);
});

test("another node's report wakes no query for a missing variable", async (t) => {
  const agent = await startAgent(t, gone);
  const isWoken = async (path: string) => {
    const end = new AbortController();
    const { index: after } = await admin.read({ path });
    const query = admin.read({ path, wait: { after, seconds: 60 } }, end.signal).then(
      () => true,
      () => false,
    );
    await sleep(500);
    agent.aheadMs += 300_000;
    await agent.pass();
    await sleep(1000);
    end.abort();
    return query;
  };
  assert.deepEqual([await isWoken(PATHS.control), await isWoken(PATHS.commands + nodeId)], [false, false]);
  await purge(PATHS.created);
  assert.equal(await isWoken(PATHS.control), true);
});

test('a standby writes nothing to Raft, and neither does a renewal or an unchanged ledger', async () => {
  const name = leaseName();
  const [leader, standby] = [candidateIn(controller, name), candidateIn(controller, name)];
  await leader.claim(NEVER);
  const [file, ledger] = [await leader.inherit(newTerm(), GRACE_MS), ledgerWith(leak())];
  await file.write(encodeLedger(ledger));
  await standby.claim(NEVER);
  const before = await writes();
  for (const timeMs of [1000, 2000, 3000]) {
    assert.deepEqual([await leader.claim(NEVER), await standby.claim(NEVER)], [true, false]);
    await file.write(encodeLedger({ ...ledger, timeMs }));
  }
  assert.equal(await writes(), before);
  await leader.resign();
});

test('a leader that was frozen cannot write its ledger once its lock has expired, or has been taken', async () => {
  const ledger = ledgerWith({ ...leak(), hold: true });
  const freeze = async () => {
    const name = leaseName();
    const leader = candidateIn(controller, name);
    await leader.claim(NEVER);
    // This term never ends, as if the write were already on its way.
    const file = await leader.inherit(newTerm(), GRACE_MS);
    await file.write(encodeLedger(ledger));
    // From this renewal on, the lock has the TTL that the write gave it.
    await leader.claim(NEVER);
    const indexNow = async () => (await admin.read({ path: PATHS.leaders + name })).index;
    return { leader, file, standby: candidateIn(controller, name), indexNow, index: await indexNow() };
  };
  const [taken, expired] = [await freeze(), await freeze()];
  await until('the standby takes over', () => taken.standby.claim(NEVER));
  await until('the other lock expires', async () => (await expired.indexNow()) > expired.index);
  for (const { leader, file, standby } of [taken, expired]) {
    // The second try has no index to go by.
    for (const other of [leak(), leak()]) await assert.rejects(file.write(encodeLedger(ledgerWith(other))), isConflict);
    assert.deepEqual([await leader.claim(NEVER), await standby.claim(NEVER)], [false, true]);
    assert.deepEqual((await ledgerIn(await standby.inherit(newTerm(), GRACE_MS))).owners, ledger.owners);
    await standby.resign();
  }
});

test('a lease duration that could outlast the lock is refused', () => {
  const lease = { name: leaseName(), identity: 'a', durationMs: 60_000 };
  assert.throws(() => controller.candidate(lease, systemClock), /--lease-duration can be 30s at most/);
});

test('a report comes back before its heartbeat after a purge, and after a restored snapshot', async (t) => {
  const agent = await startAgent(t, here);
  const aMinuteLater = async () => {
    agent.aheadMs += 60_000;
    await agent.pass().then(() => agent.pass());
  };
  await purge(PATHS.reports);
  await aMinuteLater();
  assert.equal((await nodeIn(operator)).leaks.length, 0);

  const snapshot = `${process.env.HOME}/snapshot`;
  await run(binary, 'operator', 'snapshot', 'save', snapshot);
  agent.ledger = ledgerWith(leak());
  await agent.pass();
  await run(binary, 'operator', 'snapshot', 'restore', snapshot);
  // Another agent's write hides that the index of all variables went back.
  await until('the servers take writes again', () => startAgent(t, gone));
  assert.equal((await nodeIn(operator)).leaks.length, 0);
  await aMinuteLater();
  assert.equal((await nodeIn(operator)).leaks.length, 1);
});
