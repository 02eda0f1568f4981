import { expect } from '@jest/globals';
import { Agent, allocgc } from '../../lab/allocgc.ts';
import { inventory } from '../../lab/inventory.ts';
import { scriptJob } from '../../lab/jobs.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';

async function explain(host: LabHost, ...args: string[]) {
  const { status, stdout, stderr } = await allocgc(host, ['explain', ...args, '-o', 'json']);
  const [first] = stdout ? JSON.parse(stdout).items : [];
  const results = first?.rules.map(({ result }: { result: string }) => result);
  return { status, answer: stderr.trim(), ...first, id: first?.owner.id, results };
}

scenario('explain finds an owner by each of its things, healthy or leaked, and changes nothing', async (lab) => {
  // Only 1.5.0 leaves a failed allocation's container running, so that there is one to stop.
  const { host, nomad } = await lab.node({ version: '1.5.0' });
  const id = await nomad.runWeb('web', 8080);
  const worker = await nomad.run(scriptJob('worker', 'raw_exec', 'exec sleep 12345'));
  const { leases, containers } = await inventory(host, id);
  const pidOf = async (pattern: string) => (await host.run(['pgrep', '--newest', '--full', pattern])).trim();
  const subjects = [
    [id],
    [id.slice(0, 6).toUpperCase()],
    ['web'],
    [containers[0].slice(0, 12)],
    ['--port', '8080'],
    ['--ip', leases[0].split('/').at(-1)!],
    ['--pid', await pidOf('^httpd')],
    [leases[0]],
    [`${nomad.dataDir}/alloc/${id}/alloc/logs/`],
  ];
  for (const subject of subjects) {
    const healthy = await explain(host, ...subject);
    expect({ subject, ...healthy }).toMatchObject({ subject, status: 0, id, verdict: { reason: 'Wanted' }, steps: [] });
    expect([healthy.next, healthy.results]).toEqual([undefined, ['keeps', ...Array(10).fill('unreached')]]);
  }
  expect((await explain(host, '--pid', await pidOf('^sleep 12345'))).id).toBe(worker);
  expect(await explain(host, '--port', '4646')).toMatchObject({
    status: 0,
    answer: expect.stringMatching(/\(nomad\), which is no workload's/),
  });
  for (const absent of [['--port', '1'], ['--ip', '10.9.9.9'], ['--pid', '4000000'], ['/etc/passwd'], ['nobody']]) {
    expect(await explain(host, ...absent)).toMatchObject({
      status: 1,
      id: undefined,
      answer: expect.stringContaining(absent.at(-1)!),
    });
  }

  expect((await explain(host, '64999')).answer).toContain('Did you mean --port 64999?');

  await nomad.failRestore(id);
  await nomad.awaitAllocation('web', 'running', id);
  const before = await inventory(host, id);
  const leak = await explain(host, '--port', '8080');
  expect(leak).toMatchObject({
    id,
    when: 'No agent is running, so nothing is removed until you run the command below.',
    next: `allocgc sweep ${id}`,
  });
  expect(leak.answer).toContain('a leaked failed allocation that still runs');
  expect(leak.evidence[0]).toMatch(/its record at index \d+: desired \w+, client failed/);
  // The brake, exact identity and the last two rules evaluate nothing for this leak, and so claim nothing.
  const [passes, unreached] = ['passes', 'unreached'];
  expect(leak.results).toEqual([
    ...Array(4).fill(passes),
    'waits',
    unreached,
    passes,
    unreached,
    passes,
    unreached,
    unreached,
  ]);
  expect(leak.steps.map((step: string) => step.split(' ', 2).join(' '))).toEqual(
    expect.arrayContaining(['stop container', 'remove iptables', 'remove ip-lease']),
  );
  expect([host.exists(host.file('allocgc')), await inventory(host, id)]).toEqual([false, before]);

  await allocgc(host, ['hold', id]);
  const agent = await Agent.start(host);
  const held = await explain(host, id);
  expect([held.results[8], held.when, held.next]).toEqual([
    'keeps',
    'not while an operator holds it',
    `allocgc release ${id.slice(0, 8)}`,
  ]);

  await allocgc(host, ['release', id]);
  await agent.sees(id, 'Collected Terminated');
  expect(await explain(host, id)).toMatchObject({
    answer: expect.stringContaining('has ended and is no leak'),
    when: expect.stringContaining('it was collected at'),
  });

  await nomad.servers.get(host)!.stop('KILL');
  const blind = await explain(host, '--port', '8080');
  expect(blind).toMatchObject({ status: 1, verdict: { reason: 'Unknown' }, next: 'allocgc doctor' });
});
