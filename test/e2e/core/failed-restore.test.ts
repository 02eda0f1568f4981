import { expect } from '@jest/globals';
import { allocgc, audit, scan, sweep } from '../../lab/allocgc.ts';
import { firewall, firewallWithout, inventory, kindsLeft, rulesFor } from '../../lab/inventory.ts';
import { VERSIONS } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

for (const version of VERSIONS) {
  scenario(`scan names a failed restore and sweep heals it, on Nomad ${version}`, async (lab) => {
    const { host, nomad } = await lab.node({ version });
    const old = await nomad.runWeb('web', 8080);
    const neighbour = await nomad.runWeb('neighbour', 8081);
    const address = (await inventory(host, old)).leases[0].split('/').at(-1)!;

    await nomad.failRestore(old);
    const replacement = await nomad.awaitAllocation('web', 'running', old);
    await until(
      'the replacement serves',
      async () => (await nomad.allocation(replacement)).TaskStates?.httpd.State === 'running',
    );
    expect(await host.answer(8080)).toBe(version === '1.5.0' ? old : undefined);
    const before = {
      old: await inventory(host, old),
      neighbour: await inventory(host, neighbour),
      rules: await firewall(host),
      otherRules: await firewallWithout(host, old),
    };
    expect(Object.keys(before.old)).toEqual(expect.arrayContaining(['rules', 'leases', 'caches']));

    const found = await scan(host);
    expect(found.status).toBe(2);
    expect(found.states).toEqual({ [old]: 'Suspected Terminated' });
    expect(found.of(old).message).toBe(
      `port 8080 still leads to this failed allocation instead of ${replacement.slice(0, 8)} (default/web.web[0])`,
    );
    const rehearsal = await allocgc(host, ['sweep', '--dry-run']);
    expect(rehearsal.status).toBe(2);
    expect(rehearsal.stdout).toContain(`remove ip-lease ${nomad.leaseDir}/${address}`);
    expect(await inventory(host, old)).toEqual(before.old);
    expect(await firewall(host)).toEqual(before.rules);
    expect(host.exists(host.file('allocgc'))).toBe(false);

    // An hour's grace: only the short one for a shadowed port lets this sweep end.
    const swept = await sweep(host, ['--grace', '1h']);
    expect(swept.of(old).phase).toBe('Collected');
    expect(swept.status).toBe(0);
    expect(await host.answer(8080)).toBe(replacement);
    expect(await kindsLeft(host, old)).toEqual([]);
    expect(await rulesFor(host, address)).toEqual([]);
    expect(await inventory(host, neighbour)).toEqual(before.neighbour);
    expect(await host.answer(8081)).toBe(neighbour);
    expect(await firewall(host)).toEqual(before.otherRules);
    expect(new Set(audit(host).map(({ owner }) => owner.id))).toEqual(new Set([old]));
    expect((await scan(host)).status).toBe(0);
  });
}
