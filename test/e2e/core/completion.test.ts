import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { Agent, ALLOCGC, allocgc } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { scenario } from '../../lab/scenario.ts';
import { completed, SHELLS } from '../../lab/shells.ts';
import { until } from '../../lab/wait.ts';

const LOAD = {
  bash: 'source <(allocgc completion bash)',
  zsh: 'source <(allocgc completion zsh)',
  fish: 'allocgc completion fish | source',
};

scenario(
  'bash, zsh and fish complete commands, values, owners and nodes, and run nothing from a report',
  async (lab) => {
    const { host, nomad } = await lab.node();
    host.write(host.file('bin/allocgc'), `#!/bin/sh\nexec ${ALLOCGC.join(' ')} "$@"\n`, 0o755);
    host.write(host.file('kube/config'), '');
    const { id } = await attach(host);
    const start = id.slice(0, 6);
    const agent = await Agent.start(host, ['--reporter', 'nomad', '--grace', '1s', '--interval', '1s']);
    await agent.sees(id, 'Confirmed Forgotten');
    const { Items } = await until('the leak is reported', async () => {
      const [{ Path }] = await nomad.api('GET', `/v1/vars?prefix=${PATHS.reports}`);
      const variable = await nomad.api('GET', `/v1/var/${Path}`);
      return variable.Items.leaks.includes(id) && variable;
    });

    const ran = host.file('ran');
    const hostile = `$(touch ${ran})\`touch ${ran}\`(touch ${ran});touch ${ran}\n*\u001b]0;title\u0007`;
    const [report, [leak]] = [JSON.parse(Items.report), JSON.parse(Items.leaks)];
    const node = `evil${hostile}`;
    const leaks = [`evil${hostile}`, 'forged-1', 'forged-2'].map((id) => ({
      ...leak,
      spec: { ...leak.spec, node, owner: { ...leak.spec.owner, id, name: hostile } },
    }));
    await nomad.api('PUT', `/v1/var/${PATHS.reports}forged`, {
      Items: {
        ...Items,
        report: JSON.stringify({ ...report, spec: { ...report.spec, node } }),
        leaks: JSON.stringify(leaks),
      },
    });
    expect((await allocgc(host, ['get', '--fleet', '-o', 'name'])).stdout).toContain('evil$(touch');

    const cases = [
      ['con\t--mode en\t--rep\tno\t', 'controller --mode enforce --reporter nomad'],
      ['get --output=j\t--kind netns,ip-\t', 'get --output=json --kind netns,ip-lease'],
      ['nodes --kubeconfig ~/ku\tc\t', `nodes --kubeconfig ${host.file('kube/config')}`],
      [`get --state-dir=${host.dir}/ku\tx`, `get --state-dir=${host.dir}/kube/x`],
      [`hold ${start}\t`, `hold ${id}`],
      [`release ${start}\t`, `release ${start}`],
      [`hold --state-dir ~/kube ${start}\t`, `hold --state-dir ${host.file('kube')} ${start}`],
      [`approve --fleet --node ${host.name[0]}\t${start}\t`, `approve --fleet --node ${host.name} ${id}`],
      [`hold --fleet --node ${host.name} forg\t`, `hold --fleet --node ${host.name} forg`],
      ['hold --fleet forg\t2\t', 'hold --fleet forged-2'],
      ['hold --fleet forged-1 forg\t', 'hold --fleet forged-1 forged-2'],
      ['hold --fleet evil\t', 'hold --fleet evil'],
      ['nodes --node evil\t', 'nodes --node evil'],
      [`hold --reason '$(touch ${ran})' ${start}\t`, `hold --reason $(touch ${ran}) ${id}`],
    ];
    for (const shell of SHELLS) {
      const lines = cases.map(([keys]) => `allocgc ${keys}`);
      expect({ [shell]: await completed(host, shell, lines, { first: LOAD[shell] }) }).toEqual({
        [shell]: cases.map(([, line]) => `allocgc ${line}`),
      });
      expect(readFileSync(host.file(`${shell}.log`), 'utf8')).not.toContain('\u001b]0;title');
    }
    expect(host.exists(ran)).toBe(false);

    const answer = (line: string, as?: string) => allocgc(host, ['__complete'], { as, env: { COMP_LINE: line } });
    expect((await allocgc(host, ['hold', id], { as: 'nobody' })).stderr).toContain('cannot read the ledger');
    expect((await answer(`allocgc sweep ${start}`, 'nobody')).stdout).toBe(`words\n${id}\tConfirmed\n`);

    const nothing = { status: 0, stdout: 'words\n', stderr: '' };
    expect(await answer('allocgc nodes --kubeconfig /missing --node ')).toEqual(nothing);
    const server = nomad.servers.get(host)!;
    await server.signal('STOP');
    expect(await answer('allocgc hold --fleet ')).toEqual(nothing);
    await server.signal('CONT');
  },
);
