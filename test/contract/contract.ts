// What every Store must do. nomad.ts and kubernetes.ts run it against a real server, which is empty before each test.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isSilent } from '../../pkg/fleet/node-state.ts';
import { Refused } from '../../pkg/fleet/refused.ts';
import type { NodeCommand } from '../../pkg/model/fleet.ts';
import { encodeLedger } from '../../pkg/reconcile/ledger-format.ts';
import type { Condition } from '../../pkg/report/objects.ts';
import { sleep, until } from '../lab/wait.ts';
import { Agent, FIRST_SEEN, leak, ledgerWith, SHOWN, watching } from './agent.ts';
import {
  candidateIn,
  GRACE_MS,
  isConflict,
  ledgerIn,
  NEVER,
  newTerm,
  nodeIn,
  startAgent,
  type Subject,
} from './subject.ts';

export const STALE: Condition = {
  type: 'Stale',
  status: 'True',
  reason: 'AgentSilent',
  message: 'the agent has not reported',
  lastTransitionTime: '2026-03-01T05:00:00Z',
};
const ORIGIN = { by: 'ana', at: '2026-03-01T04:12:09.000Z', reason: 'restore' };

function reports({ here, gone, operator, writes }: Subject): void {
  test('what agents publish is read back, in the order of their names', async (t) => {
    assert.deepEqual(await operator.readNodes(), []);
    const web = leak({ ports: [8080] });
    await startAgent(t, here, web);
    await startAgent(t, gone);
    const [empty, node] = await operator.readNodes();
    assert.deepEqual([empty.name, empty.leaks, node.name, node.nodeId], ['gone', [], 'here', here.nodeId]);
    assert.deepEqual(node.report?.status.counts, {
      leaks: 1,
      held: 1,
      resources: 1,
      findings: 0,
      forgotten: 0,
      unlisted: 0,
    });
    assert.deepEqual(
      node.leaks.map(({ spec, status }) => [spec.node, spec.owner, status.phase, status.ports, status.resources]),
      [['here', web.owner, 'Held', [8080], web.statuses[0].resources]],
    );
    assert.deepEqual(
      [node.isController, node.unreadable, node.hidesHolds, node.waiting, isSilent(node, Date.now())],
      [false, undefined, false, { pause: false, holds: [] }, false],
    );
    assert.ok(isSilent(node, Date.now() + 16 * 60_000));
  });

  test('while nothing changes, the only write is the heartbeat', async (t) => {
    const agent = await startAgent(t, here, leak());
    const [{ beat }, before] = [await nodeIn(operator), await writes()];
    for (; agent.aheadMs < 280_000; agent.aheadMs += 35_000) await agent.pass().then(() => sleep(50));
    assert.equal(await writes(), before);
    agent.aheadMs = 300_000;
    await agent.pass();
    assert.equal(await writes(), before + 1);
    assert.notEqual((await nodeIn(operator)).beat, beat);
  });

  test('a follower sees nodes and leaks come and go', async (t) => {
    const following = watching(t);
    const latest = operator.followNodes(following);
    assert.equal(latest(), undefined);
    const shows = (text: string) =>
      until(
        text,
        () =>
          latest()
            ?.map(({ name, leaks }) => `${name} ${leaks.length}`)
            .join() === text,
        20,
      );
    await shows('');
    const agent = await startAgent(t, here, leak());
    await shows('here 1');
    agent.ledger = ledgerWith();
    await agent.pass();
    await startAgent(t, gone, leak(), leak());
    await shows('gone 2,here 0');
    assert.deepEqual(following.told.filter(Boolean), []);
  });
}

function commands({ here, gone, operator }: Subject): void {
  test('each command reaches its agent alone, and its receipt turns true with the answer', async (t) => {
    const web = leak();
    const { owner } = web;
    const [agent, other] = [await startAgent(t, here, web), await startAgent(t, gone, web)];
    const steps: [NodeCommand, () => unknown][] = [
      [{ action: 'hold', owner }, () => agent.entry(web).hold],
      [{ action: 'release', owner }, () => !agent.entry(web).hold],
      [{ action: 'pause' }, () => agent.ledger.paused],
      [{ action: 'resume' }, () => !agent.ledger.paused],
      [{ action: 'approve', owner, shown: SHOWN }, () => agent.entry(web).wait?.approval?.operator === 'ana'],
    ];
    for (const [command, isInForce] of steps) {
      const before = await nodeIn(operator);
      const isAnswered = await operator.send(before, [command], ORIGIN);
      const waiting = await nodeIn(operator);
      assert.deepEqual([isAnswered(before), isAnswered(waiting), Boolean(isInForce())], [false, false, false]);
      if (command.action === 'hold') assert.deepEqual(waiting.waiting.holds, [owner.id]);
      if (command.action === 'pause') assert.equal(waiting.waiting.pause, true);
      await agent.passUntil(command.action, async () => isAnswered(await nodeIn(operator)));
      assert.ok(isInForce(), command.action);
    }
    await agent.pass();
    await other.pass();
    assert.deepEqual(
      agent.taken.map(({ command, by, refused }) => [command, by, refused]),
      steps.map(([{ action }]) => [action, 'ana', undefined]),
    );
    assert.deepEqual(other.taken, []);
  });

  for (const isReported of [true, false]) {
    test(`an approval does nothing to a leak that has changed, ${isReported ? 'and' : 'but not yet'} reported`, async (t) => {
      const web = leak();
      const agent = await startAgent(t, here, web);
      const shown = await nodeIn(operator);
      const { owners } = ledgerWith({ ...leak({ firstSeen: ORIGIN.at }), owner: web.owner });
      agent.ledger = { ...agent.ledger, owners };
      if (isReported) await agent.pass();
      // The store may refuse it at once, or leave that to the agent.
      const isAnswered = await operator
        .send(shown, [{ action: 'approve', owner: web.owner, shown: SHOWN }], ORIGIN)
        .catch((error: unknown) => (assert.match(String(error), /has just changed/), () => true));
      await agent.passUntil('it is answered', async () => isAnswered(await nodeIn(operator)));
      assert.equal(agent.entry(web).wait?.approval, undefined);
    });
  }

  test("an agent's rights give no command", async (t) => {
    const web = leak();
    await startAgent(t, here, web);
    const node = await nodeIn(operator);
    await assert.rejects(here.store.send(node, [{ action: 'approve', owner: web.owner, shown: SHOWN }], {}), Refused);
    await assert.rejects(here.store.setSwitch('pause', { isOn: false, at: FIRST_SEEN }), Refused);
  });
}

function switches({ here, operator, operatorName, controller }: Subject): void {
  test('a switch keeps who, when and why, and an agent follows it', async (t) => {
    const followed = here.store.followControl(watching(t));
    await until('the first read', followed, 20);
    assert.deepEqual([await operator.readControl(), followed()], [{}, {}]);
    for (const to of [
      { isOn: true, ...ORIGIN, at: new Date().toISOString() },
      { isOn: false, by: 'bo', at: new Date(Date.now() + 1000).toISOString() },
    ]) {
      assert.deepEqual(await operator.setSwitch('pause', to), to);
      const { pause, brake } = await operator.readControl();
      assert.deepEqual([pause, brake], [to, undefined]);
      await until('the agent sees it', () => followed()?.pause?.isOn === to.isOn, 20);
      assert.deepEqual(followed()?.pause, to);
    }
  });

  test("each setting is later than the last, whatever its writer's clock says", async () => {
    let last = '';
    for (const [n, at] of ['2020', '2090', '2020', '2020'].map((year) => `${year}-01-01T00:00:00.000Z`).entries()) {
      const stored = await operator.setSwitch('pause', { isOn: n % 2 === 0, by: 'ana', at });
      assert.ok(stored.at > last, `${stored.at} is after ${last}`);
      assert.deepEqual((await operator.readControl()).pause, stored);
      last = stored.at;
    }
  });

  test('writers at the same moment keep both switches', async () => {
    for (const round of [1, 2, 3]) {
      const to = { isOn: true, at: new Date().toISOString(), reason: `round ${round}` };
      const [pause, brake] = await Promise.all([
        operator.setSwitch('pause', { ...to, by: 'ana' }),
        controller.setSwitch('brake', { ...to, by: 'controller' }),
      ]);
      assert.deepEqual(await operator.readControl(), { pause, brake });
    }
  });

  test("the store knows its caller's name", async () => assert.equal(await operator.whoAmI(), operatorName));
}

function upkeep({ here, gone, operator, controller }: Subject): void {
  test('a mark shows a node as silent until its next heartbeat', async (t) => {
    const agent = await startAgent(t, here, leak());
    await controller.mark(await nodeIn(controller), STALE);
    agent.aheadMs = 120_000;
    await sleep(500);
    await agent.publish();
    const marked = await nodeIn(operator);
    assert.deepEqual([marked.stale, marked.leaks.length, isSilent(marked, Date.now())], [STALE, 1, true]);
    assert.equal(marked.report?.status.conditions.find(({ type }) => type === 'Ready')?.status, 'False');
    agent.aheadMs = 300_000;
    await agent.passUntil('the mark goes', async () => !(await nodeIn(operator)).stale);
  });

  test('a newer report is neither marked nor forgotten', async (t) => {
    const agent = await startAgent(t, here, leak());
    const old = await nodeIn(controller);
    agent.aheadMs = 300_000;
    await agent.pass();
    await assert.rejects(controller.mark(old, STALE), isConflict);
    await assert.rejects(controller.forget(old), isConflict);
    const { stale, leaks } = await nodeIn(operator);
    assert.deepEqual([stale, leaks.length], [undefined, 1]);
  });

  test('a node that is gone is forgotten with its leaks, and no other is', async (t) => {
    await startAgent(t, here, leak());
    await startAgent(t, gone, leak());
    const nodes = await controller.readNodes();
    assert.deepEqual(await Promise.all(nodes.map((node) => controller.hasNode(node))), [false, true]);
    await controller.forget(nodes[0]);
    assert.deepEqual(
      (await operator.readNodes()).map(({ name, leaks }) => [name, leaks.length]),
      [['here', 1]],
    );
  });
}

function election({ here, operator, controller, leaseName, writes }: Subject): void {
  test('of two candidates only one wins, and it keeps winning', async () => {
    const name = leaseName();
    const both = [candidateIn(controller, name), candidateIn(controller, name)];
    const claim = () => both.map((one) => one.claim(NEVER).catch((error) => (assert.ok(isConflict(error)), false)));
    const won = await Promise.all(claim());
    assert.equal(won.filter(Boolean).length, 1);
    await both[won.indexOf(false)].resign();
    assert.deepEqual(await Promise.all(claim()), won);
    await both[won.indexOf(true)].resign();
  });

  test('a leader that resigns hands over its ledger, and can write no more', async (t) => {
    const name = leaseName();
    const [first, second] = [candidateIn(controller, name), candidateIn(controller, name)];
    assert.deepEqual([await first.claim(NEVER), await second.claim(NEVER)], [true, false]);
    const term = newTerm();
    const file = await first.inherit(term, GRACE_MS);
    assert.deepEqual((await ledgerIn(file)).owners, {});
    const [held, waiting] = [{ ...leak(), hold: true }, leak({ phase: 'Suspected' })];
    const options = { node: name, controller: { graceMs: GRACE_MS } };
    const leader = new Agent(t, controller.during(term), options, ledgerWith(held, waiting));
    const store = async () => file.write(encodeLedger(leader.ledger)).then(() => leader.pass());
    await leader.start().then(store);
    const { owners } = leader.ledger;
    assert.equal((await nodeIn(operator, name)).isController, true);

    term.end();
    await first.resign();
    assert.deepEqual([await second.claim(NEVER), await first.claim(NEVER)], [true, false]);
    leader.ledger = ledgerWith(leak());
    await assert.rejects(store, /the term has ended/);
    assert.deepEqual((await ledgerIn(await second.inherit(newTerm(), GRACE_MS))).owners, owners);
    await second.resign();
  });

  test('during a term the store works, and after it nothing is sent', async (t) => {
    await startAgent(t, here);
    const term = newTerm();
    const store = controller.during(term);
    await store.mark(await nodeIn(store), STALE);
    const [node, before] = [await nodeIn(store), await writes()];
    term.end();
    const brake = { isOn: true, at: new Date().toISOString() };
    for (const call of [() => store.forget(node), () => store.setSwitch('brake', brake), () => store.readNodes()])
      await assert.rejects(call, /the term has ended/);
    assert.equal(await writes(), before);
  });
}

function rights({ here, nobody }: Subject): void {
  test('missing rights are an error, and never an empty fleet', async (t) => {
    await assert.rejects(nobody.readNodes(), Refused);
    await startAgent(t, here, leak());
    await assert.rejects(nobody.readNodes(), Refused);
    await assert.rejects(nobody.readControl(), Refused);
    for (const follow of [nobody.followNodes, nobody.followControl]) {
      const following = watching(t);
      const latest = follow(following);
      await until('the watch fails', () => following.told.length > 0, 20);
      assert.deepEqual([following.told.every((one) => one instanceof Refused), latest()], [true, undefined]);
    }
  });
}

export function storeContract(subject: Subject): void {
  for (const part of [reports, commands, switches, upkeep, election, rights]) part(subject);
}
