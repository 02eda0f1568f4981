import { mkdirSync, readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit } from '../../lab/allocgc.ts';
import { cgroups, kindsLeft } from '../../lab/inventory.ts';
import { dockerTask, seconds, SIDECAR } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';

scenario(
  "after lost client state, a purged job's tasks stop in their recorded order, and the rest goes",
  async (lab) => {
    const { host, nomad } = await lab.node();
    mkdirSync(host.file('journal'));
    const task = (name: string, signal: string, then: string, more: Record<string, unknown>) =>
      dockerTask(
        name,
        `trap 'echo ${name} ${signal} >>/journal/log; ${then}' ${signal}; while :; do sleep 9999 & wait; done`,
        more,
        {
          volumes: [`${host.file('journal')}:/journal`],
        },
      );
    const Tasks = [
      task('shipper', 'TERM', 'exit', SIDECAR),
      task('stubborn', 'TERM', 'true', { KillTimeout: seconds(3) }),
      task('leader', 'USR1', 'sleep 1; echo leader done >>/journal/log; exit', {
        Leader: true,
        KillSignal: 'SIGUSR1',
        KillTimeout: seconds(20),
      }),
    ];
    const group = { Name: 'app', ShutdownDelay: seconds(4), Networks: [{ Mode: 'bridge' }], Tasks };
    const id = await nomad.run({ ID: 'app', Datacenters: ['dc1'], TaskGroups: [group] });
    await nomad.allTasksRun(id);

    // The agent records the plan while the job is wanted, and is away when the record goes.
    await (await Agent.start(host)).daemon.stop('TERM');
    await nomad.orphan({ app: id });
    expect(await kindsLeft(host, id)).toEqual(['containers', 'rules', 'leases', 'caches', 'processes']);
    // From 1.7, the client makes cgroups for Docker's tasks too.
    const hasCgroups = nomad.isAtLeast('1.7');
    expect((await cgroups(host)).length > 0).toBe(hasCgroups);

    const agent = await Agent.start(host);
    await agent.sees(id, 'Collected Forgotten');
    expect([await kindsLeft(host, id), await cgroups(host)]).toEqual([[], []]);
    expect(readFileSync(host.file('journal/log'), 'utf8')).toBe(
      'leader USR1\nleader done\nstubborn TERM\nshipper TERM\n',
    );

    const signals = audit(host).filter(({ action }) => action === 'signal');
    expect(signals.map(({ resources: [{ detail, signal }] }) => `${detail.split('-')[0]} ${signal}`)).toEqual([
      'leader SIGUSR1',
      'stubborn default',
      'stubborn SIGKILL',
      'shipper default',
    ]);
    const [first, term, kill] = signals.map(({ time }) => Date.parse(time));
    const suspected = Date.parse(
      agent.logLines().find(({ owner, phase }) => owner === id && phase === 'Suspected')!.time,
    );
    expect(first - suspected).toBeGreaterThan(2000 + 4000 - 200);
    expect(kill - term).toBeGreaterThanOrEqual(3000);
    expect([...new Set(audit(host).map(({ step }) => step))]).toEqual([
      'stop',
      'helper',
      'container',
      'sandbox',
      'rules',
      'cni-cache',
      'lease',
      'mount',
      ...(hasCgroups ? ['cgroup'] : []),
    ]);
  },
);
