import { cpSync, mkdirSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { expect } from '@jest/globals';
import { AGENT_POLICY } from '../../../pkg/source/nomad/policy.ts';
import { attach } from '../../lab/cni.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { type LabHost, PROJECT } from '../../lab/lab-host.ts';
import { hideNode, onMachine, packaged } from '../../lab/packages.ts';
import { scenario } from '../../lab/scenario.ts';
import { completed } from '../../lab/shells.ts';
import { STACK } from '../../lab/stack.ts';
import { sleep, until } from '../../lab/wait.ts';

async function removesALeak(host: LabHost, program: string): Promise<void> {
  const { id } = await attach(host, { ports: [{ hostPort: 8080 }] });
  expect(await kindsLeft(host, id)).toEqual(['rules', 'leases', 'caches', 'namespaces']);
  await host.run([program, 'sweep', '--grace', '0']);
  expect(await kindsLeft(host, id)).toEqual([]);
}

/** A repository of the sources as they are now, with nothing built or installed. */
async function repository(path: string): Promise<string> {
  for (const name of ['cmd', 'pkg', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json', '.gitignore']) {
    cpSync(PROJECT + name, `${path}/${name}`, { recursive: true });
  }
  for (const step of [
    ['init'],
    ['add', '.'],
    ['-c', 'user.name=lab', '-c', 'user.email=lab@localhost', 'commit', '-m', 'lab'],
  ]) {
    await onMachine(path, 'git', ...step);
  }
  return `git+file://${path}`;
}

scenario(
  'the npm package installs from its tarball and from a git URL, and each removes a leak',
  async (lab) => {
    const { host } = await lab.node();
    for (const [name, from] of [
      ['tarball', await packaged('.tgz')],
      ['git', await repository(host.file('source'))],
    ]) {
      await onMachine(host.dir, 'npm', 'install', '--global', '--install-links', '--prefix', host.file(name), from);
      await removesALeak(host, host.file(name, 'bin/allocgc'));
      expect(await host.run([host.file(name, 'bin/kubectl-allocgc'), '--help'])).toContain('Usage: kubectl allocgc');
    }
  },
  10,
);

scenario('the self-contained tarball removes a leak on a host without Node', async (lab) => {
  const { host } = await lab.node();
  await hideNode(host);
  mkdirSync(host.file('a folder'));
  await host.run(['tar', '-C', host.file('a folder'), '-xzf', await packaged('.tar.gz')]);
  await host.run(['ln', '-s', host.file('a folder/allocgc/allocgc'), host.file('bin/allocgc')]);
  await removesALeak(host, 'allocgc');
  const program = (name: string, word: string) => host.run([host.file('a folder/allocgc', name), word]);
  expect(await program('kubectl-allocgc', '--help')).toContain('Usage: kubectl allocgc');
  expect(await program('kubectl_complete-allocgc', 'expl')).toMatch(/^explain\t.*\n:4\n$/);
  const share = host.file('a folder/allocgc/share');
  expect(await host.run(['man', '--manpath', `${share}/man`, 'allocgc'])).toContain('allocgc completion');
  const first = `source '${share}/bash-completion/completions/allocgc'`;
  expect(await completed(host, 'bash', ['allocgc sw\t'], { first })).toEqual(['allocgc sweep']);
});

scenario(
  'the Nomad system job runs in any node pool, takes its token from a variable, outlasts a disconnect, and heals a failed restore',
  async (lab) => {
    // Nomad 1.5.0 downloads artifacts as nobody, who cannot enter the data directory.
    // The template gives up within a second, not within 5 min, while the servers are away.
    // Nomad 1.6.3 refuses that setting in a JSON file, and the servers stay up in its run.
    const template = { nomad_retry: { attempts: 1, backoff: '100ms' } };
    const client = { node_pool: 'edge', template: STACK.nomad === '1.6.3' ? undefined : template };
    const { host, nomad } = await lab.node({ secure: true, client });
    const isNew = nomad.isAtLeast('1.10.2');
    await hideNode(host);
    const tarball = await packaged('.tar.gz');
    await host.start('files', ['busybox', 'httpd', '-f', '-p', '127.0.0.1:8000', '-h', dirname(tarball)]);
    const admin = { env: { ...nomad.tlsEnv, NOMAD_TOKEN: nomad.token } };
    const items = { ...nomad.tlsEnv, NOMAD_TOKEN: await nomad.tokenFor('allocgc', AGENT_POLICY) };
    await host.run(
      [nomad.binary, 'var', 'put', 'nomad/jobs/allocgc', ...Object.entries(items).map((item) => item.join('='))],
      admin,
    );
    const values = [
      `tarball=http://127.0.0.1:8000/${basename(tarball)}`,
      `address=${host.env.NOMAD_ADDR}`,
      'mode=enforce',
    ];
    await host.run(
      [
        ...['env', '--chdir=/', nomad.binary],
        'job',
        'run',
        ...values.map((value) => `-var=${value}`),
        `${PROJECT}deploy/nomad/${isNew ? '' : 'before-1.10/'}allocgc.nomad.hcl`,
      ],
      admin,
    );
    const own = await nomad.awaitAllocation('allocgc', 'running');
    await until('the agent sees', () => host.fetch('http://127.0.0.1:9753/readyz'));

    const starts = async () => (await nomad.allocation(own)).TaskStates!.agent.StartedAt;
    const started = await starts();
    await nomad.client.stop('KILL');
    await until('the node is disconnected', async () => (await nomad.allocation(own)).ClientStatus === 'unknown');
    await nomad.startClient();
    await until('it has reconnected', async () => (await nomad.allocation(own)).ClientStatus === 'running');
    if (isNew) {
      await nomad.servers.get(host)!.stop('KILL');
      await sleep(25_000);
      await nomad.startServer();
      await nomad.nodeIs('ready');
    }
    await until('the agent sees again', () => host.fetch('http://127.0.0.1:9753/readyz'));
    expect([await starts(), nomad.client.log().includes('Template failed')]).toEqual([started, false]);

    const old = await nomad.runWeb('web', 8080, { job: { NodePool: 'edge' } });
    await nomad.failRestore(old);
    expect(await kindsLeft(host, old)).toContain('rules');
    const replacement = await nomad.awaitAllocation('web', 'running', old);
    await until('the port reaches the replacement', async () => (await host.answer(8080)) === replacement);
    await until('nothing is left', async () => (await kindsLeft(host, old)).length === 0, 150);
    expect((await nomad.allocation(own)).ClientStatus).toBe('running');
  },
  8,
);
