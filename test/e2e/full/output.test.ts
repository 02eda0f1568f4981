import { existsSync, readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, ALLOCGC, allocgc, EAGER } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import type { Daemon, LabHost } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const [CTRL_S, CTRL_Q] = ['\u0013', '\u0011'];

/** Each runs the script `$0.sh`. What is written to the pipe `$0.keys` is typed on its terminal. */
const ON_TERMINAL = 'exec script -qefc "stty cols 0 rows 0; read go; setsid -w sh $0.sh" /dev/null <>"$0.keys"';
const OUTPUTS = {
  'a terminal of 0 columns': ON_TERMINAL,
  'a stopped terminal': ON_TERMINAL.replace('cols 0 rows 0', 'cols 80 rows 24'),
  'a terminal that closes': ON_TERMINAL,
  'a full pipe':
    'mkfifo "$0.pipe"; exec 3<>"$0.pipe"; dd if=/dev/zero of="$0.pipe" bs=4096 oflag=nonblock; exec sh "$0.sh" >&3 2>&3',
  'a closed pipe': 'mkfifo "$0.pipe"; exec 3<>"$0.pipe" 4>"$0.pipe" 3<&-; exec sh "$0.sh" >&4 2>&4',
  'nothing at all': 'exec sh "$0.sh" >&- 2>&-',
};
type Output = keyof typeof OUTPUTS;
const STALLED: Output[] = ['a stopped terminal', 'a full pipe'];

interface Started {
  readonly outer: Daemon;
  type(keys: string): Promise<unknown>;
  terminate(): Promise<unknown>;
  status(): Promise<number>;
}

let runs = 0;

async function startOn(host: LabHost, output: Output, args: string[]): Promise<Started> {
  const name = `output-${++runs}`;
  const base = host.file(`${name}-inner`);
  const read = (ending: string) => (existsSync(base + ending) ? readFileSync(base + ending, 'utf8').trim() : '');
  host.write(
    `${base}.sh`,
    `${[...ALLOCGC, ...args].join(' ')} & echo $! >${base}.pid; wait $! 2>&-; echo $? >${base}.rc`,
  );
  await host.run(['mkfifo', `${base}.keys`]);
  const outer = await host.start(name, ['sh', '-c', OUTPUTS[output], base], { env: { TERM: 'xterm' } });
  const type = (input: string) => host.run(['dd', `of=${base}.keys`], { input });
  if (output.includes('terminal')) await type(output === 'a stopped terminal' ? `${CTRL_S}\n` : '\n');
  const pid = await until('it starts', () => read('.pid'));
  if (output === 'a terminal that closes') {
    await until('it has written to the terminal', () => /looking|started/.test(outer.log()));
    await outer.stop('KILL');
  }
  return {
    outer,
    type,
    terminate: () => host.run(['kill', '-TERM', pid]),
    status: async () => Number(await until(`${args[0]} ends on ${output}`, () => read('.rc'))),
  };
}

async function leak(host: LabHost): Promise<{ id: string; gone(why: string): Promise<unknown> }> {
  const { id } = await attach(host);
  expect(await kindsLeft(host, id)).toContain('rules');
  return { id, gone: (why) => until(`the leak goes with ${why}`, async () => !(await kindsLeft(host, id)).length) };
}

scenario(
  'sweep, run and controller do their work whatever their output is connected to, and SIGTERM ends them',
  async (lab) => {
    const { host } = await lab.node();
    for (const output of Object.keys(OUTPUTS) as Output[]) {
      const first = await leak(host);
      const sweep = await startOn(host, output, ['sweep', '--grace', '1s']);
      await first.gone(`sweep on ${output}`);
      if (!STALLED.includes(output)) expect([output, await sweep.status()]).toEqual([output, 0]);

      // A sweep that still waits for its reader has let go of the host lock, or this agent could remove nothing.
      const second = await leak(host);
      const agent = await startOn(host, output, ['run', ...EAGER]);
      const controller = await startOn(host, output, ['controller', '--interval', '1s', '--listen', '127.0.0.1:9754']);
      await second.gone(`run on ${output}`);
      await until(`the controller makes passes on ${output}`, () => host.fetch('http://127.0.0.1:9754/readyz'));
      for (const one of [agent, controller]) await one.terminate();
      expect([output, await agent.status(), await controller.status()]).toEqual([output, 0, 0]);

      if (output === 'a full pipe') {
        await sweep.terminate();
        expect(await sweep.status()).toBe(128 + 15);
      }
      if (output === 'a stopped terminal') {
        expect(sweep.outer.log()).not.toContain('Collected');
        await sweep.type(CTRL_Q);
        expect(await sweep.status()).toBe(0);
      }
      if (output === 'a stopped terminal' || output === 'a terminal of 0 columns') {
        await sweep.outer.exited;
        expect(sweep.outer.log()).toMatch(new RegExp(`${first.id.slice(0, 8)} .*Collected[^]*nomad: no leaks`));
      }
    }
  },
  12,
);

scenario('what sweep, get, doctor and the metrics say is true, also when they cannot see', async (lab) => {
  const { host, nomad } = await lab.node();
  expect(await allocgc(host, ['get'])).toEqual({ status: 0, stdout: '', stderr: 'no leaks found\n' });
  const unseeing = (cause: string) => ({
    status: 1,
    stdout: '',
    stderr: expect.stringMatching(new RegExp(`^there may be leaks that are not listed, since ${cause}.*\n$`)),
  });
  const nowhere = { env: { NOMAD_ADDR: 'http://127.0.0.1:1' } };
  expect(await allocgc(host, ['get'], nowhere)).toEqual(unseeing("this command's own pass failed"));

  const agent = await Agent.start(host, ['--grace', '0', '--interval', '1h']);
  const [named, other] = [await leak(host), await leak(host)];
  const swept = await allocgc(host, ['sweep', named.id]);
  expect([swept.status, await kindsLeft(host, named.id)]).toEqual([0, []]);
  expect(swept.stderr).toMatch(/1 other leak that you did not name\nnomad: no leaks among the named owners\n$/);
  const leases = () => agent.metric('collected_resources_total', 'kind="ip-lease"', 'result="success"');
  await until("the agent counts the sweep's removal", async () => (await leases()) === 1);
  const elsewhere = await allocgc(host, ['get', '-o', 'name', '--state-dir', host.file('mistyped')]);
  expect(elsewhere.stdout).toBe(`${other.id}\n`);

  const gauges = async () =>
    String(await Promise.all(['leaks', 'overdue_leaks', 'paused'].map((n) => agent.metric(n))));
  expect(await gauges()).toBe('1,1,0');
  await allocgc(host, ['pause']);
  await until('the pause shows', async () => (await gauges()) === '1,0,1');
  await allocgc(host, ['resume']);
  expect((await allocgc(host, ['sweep', '--grace', '0', '-o', 'name'])).stdout).toBe(`${other.id}\n`);
  await until('both removals are counted', async () => (await leases()) === 2);

  await nomad.servers.get(host)!.stop('KILL');
  await allocgc(host, ['resume']);
  await until('the agent is blind', () => agent.metric('blind'));
  expect(await allocgc(host, ['get', '--phase', 'Held'])).toEqual(unseeing("the agent's last pass failed"));

  await host.run(['mount', '-t', 'tmpfs', '-o', 'X-mount.mkdir,size=1m', 'tmpfs', '/run/small']);
  await host.attempt(['dd', 'if=/dev/zero', 'of=/run/small/filler', 'bs=64k']);
  const { stdout } = await allocgc(host, ['doctor', '--state-dir', '/run/small/state']);
  expect(stdout).toMatch(/^failed +state directory +the disk of \/run\/small\/state is full/m);
  expect(stdout).toMatch(/^warning +agent +running in report mode, and its last pass failed/m);
});
