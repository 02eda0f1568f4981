import { rmSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, allocgc, audit, scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { startDockerd } from '../../lab/docker.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'with Docker down or iptables-save failing, passes are blind and say why, and the agent recovers',
  async (lab) => {
    const { host, dockerd } = await lab.node();
    await allocgc(host, ['pause']);
    const { id } = await attach(host);
    const agent = await Agent.start(host);
    await agent.sees(id, 'Held Forgotten');

    const expectBlind = async (reason: string, cause: string) => {
      await until(reason, () => agent.metric('blind', `reason="${reason}"`));
      await allocgc(host, ['resume']);
      await agent.passes(4);
      const swept = await sweep(host, [id]);
      expect([swept.status, swept.stderr]).toEqual([1, expect.stringContaining(cause)]);
      expect(Object.keys((await scan(host, ['--state-dir', host.file('empty')])).states)).toEqual([id]);
      expect([await agent.metric('leaks'), await agent.get('/healthz'), await agent.get('/readyz')]).toEqual([
        1,
        'ok',
        undefined,
      ]);
      expect(agent.daemon.log()).toContain(cause);
      expect(audit(host)).toEqual([]);
    };

    const broken = host.write(host.file('bin/iptables-save'), '#!/bin/sh\necho "no memory" >&2; exit 4\n', 0o755);
    await expectBlind('FirewallUnreadable', 'iptables-save exited with status 4: no memory');
    await dockerd.stop('TERM');
    rmSync(broken);
    await expectBlind('RuntimeDown', 'cannot read Docker');

    await startDockerd(host);
    await agent.sees(id, 'Collected Forgotten');
    expect(await kindsLeft(host, id)).toEqual([]);
    expect(await agent.metric('blind')).toBe(0);
  },
);
