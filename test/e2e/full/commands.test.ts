import { expect } from '@jest/globals';
import { Agent, ALLOCGC, allocgc, scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('get, history, hold and pause work without an agent and beside one, by short IDs', async (lab) => {
  const { host } = await lab.node();
  const [{ id: kept }, { id: gone }] = [await attach(host), await attach(host)];
  const output = async (...args: string[]) => {
    const { status, stdout, stderr } = await allocgc(host, args);
    expect({ args, status, stderr }).toMatchObject({ args, status: 0 });
    return stdout;
  };
  const ids = async (...args: string[]) => (await output(...args, '-o', 'name')).split('\n').filter(Boolean).sort();
  const short = kept.slice(0, 8);

  expect([await ids('get'), await ids('history')]).toEqual([[kept, gone].sort(), []]);
  expect(await output('hold', short)).toBe(`${short} held\n`);
  expect([await ids('get', '--phase', 'held'), await ids('get', gone.slice(0, 8), '--kind', 'netns')]).toEqual([
    [kept],
    [gone],
  ]);
  expect([await ids('get', '--reason', 'Lost'), await ids('get', '-n', 'other')]).toEqual([[], []]);
  expect(await output('get')).toMatch(new RegExp(`^${short} +- +Held +Forgotten`, 'm'));
  expect(JSON.parse(await output('pause', '-o', 'json')).items).toEqual([{ node: host.name, paused: true }]);

  // Only the wake file can wake this agent in time.
  await Agent.start(host, ['--mode', 'enforce', '--grace', '0', '--interval', '1h']);
  const watches = [
    await host.start('get', [...ALLOCGC, 'get', '-w']),
    await host.start('history', [...ALLOCGC, 'history', '-w']),
  ];
  await until('the watch has begun', () => watches[0].log().includes('this node is paused'));
  expect(await kindsLeft(host, gone)).toContain('rules');
  await output('resume');
  await until('it is seen to go', () => new RegExp(`^${gone.slice(0, 8)} .* Collected`, 'm').test(watches[0].log()));
  expect([await kindsLeft(host, gone), await ids('history', '--since', '1h', '--kind', 'ip-lease')]).toEqual([
    [],
    [gone],
  ]);
  expect(await kindsLeft(host, kept)).toContain('rules');

  await output('release', short);
  await until('its steps are seen', () => new RegExp(`${short} .* lease`).test(watches[1].log()));
  for (const watch of watches) expect([await watch.stop('TERM'), watch.log().match(/OWNER/g)]).toEqual([0, ['OWNER']]);
  const steps = JSON.parse(await output('history', short, '-o', 'json')).items.map(
    ({ step }: { step: string }) => step,
  );
  expect(steps).toEqual(['rules', 'netns', 'cni-cache', 'lease']);

  const onTerminal = (env = {}) =>
    host.run(['script', '-qec', `${ALLOCGC.join(' ')} get`, '/dev/null'], { env: { TERM: 'xterm-256color', ...env } });
  const coloured = [await onTerminal(), await onTerminal({ NO_COLOR: '1' }), await output('get')].map((text) =>
    text.includes('\u001b['),
  );
  expect(coloured).toEqual([true, false, false]);
});

scenario("a job's meta exempts it, also once the server has forgotten it", async (lab) => {
  const { host, nomad } = await lab.node();
  const precious = await nomad.runWeb('db', 8080, { job: { Meta: { allocgc: 'skip' } } });
  const plain = await nomad.runWeb('web', 8081);
  host.env.ALLOCGC_CONFIG = host.write(host.file('agent.yaml'), '\ufeffexemptLabels:\r\n  - allocgc=skip\r\n');
  await sweep(host);
  await nomad.orphan({ db: precious, web: plain });
  expect((await scan(host)).states).toEqual({ [precious]: 'Reported Forgotten', [plain]: 'Suspected Forgotten' });
  const before = await inventory(host, precious);
  const swept = await sweep(host, [precious, plain]);
  expect([swept.status, swept.of(precious).message]).toEqual([
    0,
    expect.stringContaining('exempt by its label allocgc'),
  ]);
  expect([await kindsLeft(host, plain), await inventory(host, precious), await host.answer(8080)]).toEqual([
    [],
    before,
    precious,
  ]);
});
