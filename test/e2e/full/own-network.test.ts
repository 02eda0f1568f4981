import { readFileSync, rmSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit, scan, sweep } from '../../lab/allocgc.ts';
import { attach, pluginsOf } from '../../lab/cni.ts';
import { firewall, inventory, kindsLeft, rulesFor } from '../../lab/inventory.ts';
import { webJob } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { STACK } from '../../lab/stack.ts';
import { sleep, until } from '../../lab/wait.ts';

scenario(
  'a new allocation with no task states, on a network with its own lease directory, is untouched',
  async (lab) => {
    const { host, nomad } = await lab.node();
    // The last plugin keeps the allocation starting for as long as the test likes.
    const gate = host.write(host.file('gate'), '');
    host.write(
      host.file('bin/gate'),
      `#!/bin/sh\nwhile [ -e ${gate} ]; do sleep 0.2; done\nexec ${STACK.cni}/tuning\n`,
      0o755,
    );
    const plugins = [
      ...pluginsOf({ bridge: 'own0', subnets: ['10.91.0.0/24'], dataDir: host.file('leases') }),
      { type: 'gate' },
    ];
    host.write(host.file('cni.d/own.conflist'), JSON.stringify({ cniVersion: '0.4.0', name: 'own', plugins }));
    await nomad.client.stop();
    await nomad.startClient();
    const agent = await Agent.start(host);

    await nomad.submit(webJob('web', 8080, { network: 'cni/own' }));
    const id = await nomad.awaitAllocation('web', 'pending');
    await until('its rules are there', async () =>
      (await inventory(host, id)).rules?.some((rule) => rule.includes('dnat')),
    );
    const rules = await rulesFor(host, '10.91.0.2');
    await agent.passes(5);
    expect((await nomad.allocation(id)).TaskStates ?? undefined).toBeUndefined();
    expect((await scan(host)).stderr).toContain('no leaks; left alone: 1 wanted');

    rmSync(gate);
    await until('it answers', async () => (await host.answer(8080)) === id);
    await agent.passes(5);
    expect(await kindsLeft(host, id)).not.toContain('leases');
    expect(rules.filter((rule) => rule.includes('CNI-FORWARD'))).toHaveLength(2);
    expect(await rulesFor(host, '10.91.0.2')).toEqual(rules);
    expect(audit(host)).toEqual([]);
  },
);

for (const backend of ['nft', 'legacy']) {
  scenario(`removal beside concurrent CNI ADDs loses no live rule or lease, on ${backend}`, async (lab) => {
    const { host, nomad } = await lab.node({ legacy: backend === 'legacy' });
    // 45 addresses at most are held at once, and 54 are handed out from a pool of 48, so freed ones are taken again.
    const network = { subnets: ['172.26.64.0/24'], range: { rangeStart: '172.26.64.2', rangeEnd: '172.26.64.49' } };
    const dead = [];
    for (let i = 0; i < 24; i++) dead.push(await attach(host, { ...network, ports: [{ hostPort: 9000 + i }] }));
    expect(Object.keys((await scan(host)).states)).toHaveLength(24);

    const live = [];
    for (let round = 0; round < 6; round++) {
      const doomed = dead.slice(4 * round, 4 * round + 4).map(({ id }) => id);
      const adding = [0, 1, 2, 3, 4].map(async (i) => {
        await sleep(250 * i);
        return attach(host, { ...network, id: `live-${round}-${i}`, ports: [{ hostPort: 10_000 + 10 * round + i }] });
      });
      const [swept, ...added] = await Promise.all([sweep(host, doomed), ...adding]);
      expect(swept.status).toBe(0);
      live.push(...added);
    }

    const rules = await firewall(host);
    expect(live.some(({ addresses }) => dead.some((one) => one.addresses[0] === addresses[0]))).toBe(true);
    expect(rules.filter((rule) => !new RegExp(`^ip6?tables-${backend} `).test(rule))).toEqual([]);
    expect(rules.filter((rule) => dead.some(({ id }) => rule.includes(id)))).toEqual([]);
    for (const {
      id,
      addresses: [address],
    } of live) {
      const count = (pattern: string) => rules.filter((rule) => rule.includes(pattern)).length;
      expect([id, count(`"${id}\\"`), count(` ${address}/32`), count(` ${address}:80`)]).toEqual([id, 4, 3, 1]);
      expect(readFileSync(host.at(`${nomad.leaseDir}/${address}`), 'utf8')).toBe(`${id}\r\neth0`);
    }
  });
}
