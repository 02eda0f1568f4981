import { describe, expect, test } from '@jest/globals';
import { led } from '../given.ts';

describe('registrations', () => {
  test("those of ended and forgotten allocations go, and a live one's stays", async () => {
    const { all, end, purge, deleted } = await led([{}, {}, {}]);
    end(all[0]);
    purge(all[1]);
    expect(await deleted()).toEqual(['registration 0', 'registration 1']);
  });

  test.each(['down', 'disconnected'] as const)(
    'a node that is only %s keeps its own, until it is deleted',
    async (status) => {
      const { cluster, servers, first, deleted } = await led();
      servers.state.nodes.set('a', status);
      cluster.change(() => servers.update(first, { desired: 'stop', status: 'lost' }));
      expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Reported NodeNotReady Finding']);
      servers.state.nodes.delete('a');
      expect(await deleted()).toEqual(['registration 0']);
    },
  );

  test('the only copy after a failed restore keeps its own, past its record and its leader', async () => {
    const { cluster, servers, first, purge, deleted, replaceLeader } = await led();
    cluster.change(() => servers.update(first, { status: 'failed' }));
    await deleted();
    purge(first);
    await replaceLeader();
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Held Forgotten OnlyCopy']);
  });

  test.each([
    ['most of one node', [...'aaaabbbbbb']],
    ['most of the cluster', [...'abcabc']],
  ])('the brake holds when %s is forgotten, also under a new leader', async (_, nodes) => {
    const { cluster, all, purge, deleted, replaceLeader } = await led(nodes.map((node) => ({ node })));
    purge(...all.slice(0, 4));
    expect(await deleted()).toEqual([]);
    await replaceLeader();
    expect([await deleted(), cluster.stateOf(all[0].id)]).toEqual([[], 'Held Forgotten Brake']);
  });

  test('the brake also counts what is forgotten on a node that is down', async () => {
    const { cluster, servers, all, purge, deleted } = await led(['a', 'a', 'b', 'b'].map((node) => ({ node })));
    servers.state.nodes.set('b', 'down');
    purge(...all);
    expect([await deleted(), cluster.stateOf(all[0].id)]).toEqual([[], 'Held Forgotten Brake']);
  });

  test('one that a client renews after a restore is held, although the index has caught up', async () => {
    const { cluster, servers, first, deleted, replaceLeader } = await led();
    const backup = servers.snapshot();
    const lost = cluster.place();
    await deleted();
    servers.state = backup;
    await deleted();
    await replaceLeader();
    servers.register(lost);
    for (let i = 0; i < 5; i++) servers.update(first, {});
    expect([await deleted(), cluster.stateOf(lost.id)]).toEqual([[], 'Held Forgotten IndexRewound']);
  });

  test('it is held too if the only pass that saw the lower index was cut short, and its term with it', async () => {
    const { cluster, servers, first, deleted } = await led();
    const backup = servers.snapshot();
    const lost = cluster.place();
    await deleted();
    servers.state = backup;
    servers.register(lost);
    const leader = cluster.leader!;
    for (const standby of cluster.replicas) if (standby !== leader) standby.crash();
    leader.trap = {
      at: 'lookup',
      strike() {
        leader.freeze(40_000);
        for (let i = 0; i < 5; i++) servers.update(first, {});
      },
    };
    await deleted();
    expect([leader.trap, await deleted(), cluster.stateOf(lost.id)]).toEqual([
      undefined,
      [],
      'Held Forgotten IndexRewound',
    ]);
  });

  test("a namespace that the token cannot read loses nothing, not even an operator's hold", async () => {
    const { cluster, servers, first, end, deleted } = await led([{ namespace: 'billing' }]);
    end(first);
    await deleted(35_000);
    cluster.api.say('leaks', cluster.api.all('leaks')[0], { hold: true });
    await deleted(5000);
    servers.distortions.filtered++;
    expect([await deleted(), cluster.lastLook!.answers[0].judged[0].verdict.reason]).toEqual([[], 'Forbidden']);
    servers.distortions.filtered--;
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Held Terminated OperatorHold']);
  });
});
