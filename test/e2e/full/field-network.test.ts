import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { expect } from '@jest/globals';
import { Agent, ALLOCGC, scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { firewall, inventory, kindsLeft, rulesFor } from '../../lab/inventory.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import type { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

/** Leaves only the rules of an attachment. */
async function strip({ host, leaseDir }: Nomad, { id, addresses }: { id: string; addresses: string[] }) {
  await host.run(['ip', 'netns', 'delete', id]);
  for (const path of [`${leaseDir}/${addresses[0]}`, `/var/lib/cni/results/nomad-${id}-eth0`]) rmSync(host.at(path));
}

async function deleteRules(host: LabHost, matches: (rule: string) => boolean) {
  const rules = (await host.run(['iptables-save', '-t', 'nat']))
    .split('\n')
    .filter((rule) => rule.startsWith('-A') && matches(rule));
  expect(rules).not.toEqual([]);
  await host.run(['iptables-restore', '--noflush'], {
    input: `*nat\n${rules.map((rule) => `-D${rule.slice(2)}\n`).join('')}COMMIT\n`,
  });
}

scenario('half-removed rule sets, bare namespaces and empty leases go', async (lab) => {
  const { host, nomad } = await lab.node();
  const live = await nomad.runWeb('web', 8080);
  const clean = await firewall(host);

  const portsOnly = await attach(host, { ports: [{ hostPort: 9000 }] });
  await deleteRules(host, (rule) => rule.includes(`"name: \\"nomad\\" id: \\"${portsOnly.id}`));
  const masqueradeOnly = await attach(host, { ports: [{ hostPort: 9001 }] });
  await deleteRules(host, (rule) => rule.includes('dnat name') && rule.includes(masqueradeOnly.id));
  const forwardOnly = await attach(host, { ports: [{ hostPort: 9002 }] });
  await deleteRules(host, (rule) => rule.includes(forwardOnly.id));
  for (const attachment of [portsOnly, masqueradeOnly, forwardOnly]) await strip(nomad, attachment);
  const [bare, unmounted] = [randomUUID(), randomUUID()];
  await host.run(['ip', 'netns', 'add', bare]);
  await host.run(['ip', 'netns', 'add', 'not-an-allocation']);
  host.write(`/run/netns/${unmounted}`, '');
  host.write(`${nomad.leaseDir}/172.26.64.200`, '');
  const oldStyle = randomUUID();
  host.write(`${nomad.leaseDir}/172.26.64.201`, oldStyle);

  const { states } = await scan(host);
  for (const id of [portsOnly.id, masqueradeOnly.id, bare, unmounted, oldStyle])
    expect(states[id]).toBe('Suspected Forgotten');
  for (const address of ['172.26.64.200', forwardOnly.addresses[0]])
    expect(states[`address-${address}`]).toBe('Suspected Unused');

  expect((await sweep(host)).status).toBe(0);
  expect(await firewall(host)).toEqual(clean);
  expect(await host.run(['ls', '/run/netns'])).toBe('not-an-allocation\n');
  expect(await host.run(['ls', nomad.leaseDir])).toBe('172.26.64.2\nlast_reserved_ip.0\nlock\n');
  expect(await host.answer(8080)).toBe(live);
});

scenario(
  "a reused address keeps its new holder's lease and forward rules, and the dead owner's own rules go",
  async (lab) => {
    const { host } = await lab.node();
    const dead = await attach(host, { ports: [{ hostPort: 9000 }] });
    const [address] = dead.addresses;
    await host.run(['ip', 'netns', 'delete', dead.id]);
    const heir = await attach(host, { id: 'heir', address, dataDir: '/var/lib/cni/elsewhere' });
    const before = await inventory(host, heir.id);

    const swept = await sweep(host);
    expect(swept.states).toEqual({ [dead.id]: 'Held Forgotten' });
    expect(swept.of(dead.id).message).toContain(`ip:${address} is in use by netns /run/netns/heir`);
    expect(await kindsLeft(host, dead.id)).toEqual(['leases']);
    expect(await inventory(host, heir.id)).toEqual(before);
    expect((await rulesFor(host, address)).filter((rule) => rule.includes('CNI-FORWARD'))).toHaveLength(2);
  },
);

scenario('a UDP client that keeps sending reaches the new holder of the port', async (lab) => {
  const { host, nomad } = await lab.node();
  // Nomad's first bridge job adds the rule that lets traffic from outside in.
  await nomad.runWeb('web', 8080);
  const outside = await lab.host();
  const ports = [{ hostPort: 5353, protocol: 'udp' }];
  const dead = await attach(host, { ports });
  await attach(host, { id: 'heir', ports });
  const listen = `dgram.createSocket('udp4').on('message', () => console.log('got')).bind(80)`;
  const heir = await host.start('heir', ['ip', 'netns', 'exec', 'heir', 'node', '-e', listen]);
  const send = `const s = dgram.createSocket('udp4'); setInterval(() => s.send('x', 5353, '${host.ip}'), 100); setTimeout(process.exit, 120000)`;
  await outside.start('sender', ['node', '-e', send]);
  const flows = () => host.run(['conntrack', '-L', '-p', 'udp', '--reply-src', dead.addresses[0]]);
  await until('the flow is tracked to the dead address', flows);
  expect(heir.log()).toBe('');

  expect((await sweep(host)).status).toBe(0);
  await until('the heir gets datagrams', () => heir.log().includes('got'), 10);
  expect(await flows()).toBe('');
});

scenario("a port on another host address is no outage, and a lease waits for host-local's lock", async (lab) => {
  const { host, nomad } = await lab.node();
  await nomad.runWeb('web', 8080);
  const elsewhere = await attach(host, { ports: [{ hostPort: 8080, hostIP: '10.77.0.99' }] });
  const here = await attach(host, { ports: [{ hostPort: 8080, hostIP: host.ip }] });
  const found = await scan(host);
  expect(found.of(elsewhere.id).message).not.toContain('port 8080');
  expect(found.of(here.id).message).toContain('port 8080 still leads to');

  const locker = await host.start('locker', ['flock', '--no-fork', `${nomad.leaseDir}/lock`, 'sleep', '200']);
  const agent = await Agent.start(host);
  expect((await agent.sees(here.id, 'Failed Forgotten')).message).toContain(`has held ${nomad.leaseDir}/lock`);
  expect(readFileSync(host.at(`${nomad.leaseDir}/${here.addresses[0]}`), 'utf8')).toContain(here.id);
  await locker.stop('TERM');
  await agent.sees(here.id, 'Collected Forgotten');
  expect(await kindsLeft(host, here.id)).toEqual([]);
});

scenario('on a terminal, sweep shows its progress and then a table', async (lab) => {
  const { host } = await lab.node();
  const { id } = await attach(host);
  const command = `stty cols 120 rows 40; ${ALLOCGC.map((word) => `'${word}'`).join(' ')} sweep --grace 3s`;
  const screen = await host.run(['script', '--quiet', '--return', '--command', command, '/dev/null'], {
    env: { TERM: 'xterm' },
  });
  expect(screen).toMatch(/1 suspected; \ds of grace left/);
  expect(stripVTControlCharacters(screen)).toMatch(
    new RegExp(`OWNER +NAME +PHASE.*\\s+${id.slice(0, 8)} +- +Collected +Forgotten`),
  );
  expect(screen).not.toContain('"level"');
});
