import { expect } from '@jest/globals';
import { Agent, audit } from '../../lab/allocgc.ts';
import { outsideAgent, reportingCluster } from '../../lab/chart.ts';
import { attach } from '../../lab/cni.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'kubectl shows a Nomad leak, approves it and holds another, and teardown goes on without the API server',
  async (lab) => {
    const cluster = await reportingCluster(lab);
    const objects = new Objects(cluster);
    const { host, nomad } = await lab.node();
    const flags = ['--grace', '2s', '--interval', '1s', '--kubeconfig', await outsideAgent(cluster, host.name)];
    const old = await nomad.runWeb('web', 8080);
    const reporting = await Agent.start(host, flags);
    await objects.report(host.name, ({ status }) => status.conditions[0].status === 'True');
    expect(await objects.leaks()).toEqual([]);

    await nomad.failRestore(old);
    const replacement = await nomad.awaitAllocation('web', 'running', old);
    const { id: kept } = await attach(host);
    const leak = await objects.leak(old, 'Confirmed Terminated', ({ status }) => status.message.includes('port 8080'));
    const other = await objects.leak(kept, 'Confirmed Forgotten');
    const selector = `allocgc.dev/node=${host.name},allocgc.dev/source=nomad,allocgc.dev/phase=Confirmed`;
    const table = await cluster.kubectl('get', 'leaks', '--selector', selector);
    expect(table).toMatch(
      /^NAME +NODE +SOURCE +OWNER +NAMESPACE +WORKLOAD +PHASE +REASON +HELD-BY +DUE +RESOURCES +AGE\n/,
    );
    expect(table).toMatch(
      new RegExp(
        `${old}\\S+ +${host.name} +nomad +${old.slice(0, 8)} +default +web.web\\[0\\] +Confirmed +Terminated +\\S+Z +\\S*iptables`,
      ),
    );
    const leaked = await inventory(host, old);
    await reporting.passes(3);
    expect([await inventory(host, old), audit(host)]).toEqual([leaked, []]);

    await objects.say(leak, { approved: true });
    await cluster.kubectl('wait', '--for=condition=Collected', `leak/${leak.metadata.name}`, '--timeout=60s');
    expect([await kindsLeft(host, old), await host.answer(8080)]).toEqual([[], replacement]);
    expect(new Set(audit(host).map(({ owner, approved }) => `${owner.id} ${approved}`))).toEqual(
      new Set([`${old} true`]),
    );
    await until('the events', async () => (await objects.events(leak)).join() === 'Approved,Collected,Confirmed');

    // The hold is set while no agent runs, and the next one starts past the grace, in enforce mode.
    const held = await inventory(host, kept);
    await reporting.daemon.stop('TERM');
    await objects.say(other, { hold: true });
    const enforcing = await Agent.start(host, [...flags, '--mode', 'enforce']);
    await objects.leak(kept, 'Held Forgotten');
    await cluster.kubectl('delete', 'leak', other.metadata.name);
    const again = await objects.leak(kept, 'Held Forgotten', ({ metadata }) => metadata.uid !== other.metadata.uid);
    await enforcing.passes(4);
    expect([again.status.hold, await inventory(host, kept)]).toEqual([true, held]);

    await cluster.apiServer.stop('KILL');
    const { id: unseen } = await attach(host);
    expect(await kindsLeft(host, unseen)).toContain('leases');
    await enforcing.sees(unseen, 'Collected Forgotten');
    expect([await kindsLeft(host, unseen), await inventory(host, kept)]).toEqual([[], held]);
    await cluster.startApiServer();
    await objects.leak(unseen, 'Collected Forgotten');

    await objects.say(again, { hold: false });
    await objects.leak(kept, 'Collected Forgotten');
    expect(await kindsLeft(host, kept)).toEqual([]);
  },
  8,
);
