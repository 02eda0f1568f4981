import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { cniCacheCollector, parseCache } from '../../../pkg/collector/cni-cache/cni-cache.ts';
import { ipamCollector, parseLease } from '../../../pkg/collector/ipam/ipam.ts';
import { systemClock } from '../../../pkg/host/clock.ts';
import { flock } from '../../../pkg/host/flock.ts';
import { hostAt } from '../../../pkg/host/host.ts';
import { addressUse } from '../../../pkg/model/use.ts';
import { observe } from '../../../pkg/reconcile/observe.ts';
import { hostile, SEEDED } from '../hostile.ts';
import { scratch } from '../scratch.ts';

test("one pool's lock is not kept while another pool is busy", async () => {
  const host = hostAt(scratch);
  const [free, busy] = ['a', 'b'].map((name) => {
    mkdirSync(host.at(`/var/lib/cni/networks/${name}`), { recursive: true });
    writeFileSync(host.at(`/var/lib/cni/networks/${name}/lock`), '');
    return `/var/lib/cni/networks/${name}/lock`;
  });
  const letGo = await flock(host, busy, 1);
  let onHeld = () => undefined as void;
  const held = new Promise<void>((resolve) => (onHeld = resolve));
  const acquiring = ipamCollector(host).guard!.acquire(new AbortController().signal, onHeld);
  await held;
  (await flock(host, free, 3))();

  letGo();
  const release = await acquiring;
  for (const path of [free, busy]) await expect(flock(host, path, 0)).rejects.toThrow('another process has held');
  release();
}, 30_000);

describe('leases and CNI caches', () => {
  const cache = (id: string, network: string) =>
    JSON.stringify({
      kind: 'cniCacheV1',
      containerId: id,
      networkName: network,
      ifName: 'eth0',
      result: { ips: [{ address: 'FD00::0:2/64' }] },
    });

  test('a lease names its holder in every form that host-local has written, and in no other', () => {
    fc.assert(
      fc.property(fc.uuid(), fc.constantFrom('', '\n', '\r\neth0', '\neth0\n'), hostile, (id, rest, junk) => {
        expect(parseLease(id + rest)).toBe(id);
        expect(parseLease(`${id}\r\neth0\r\n#${junk}`)).toBeUndefined();
        expect(parseLease(`x${junk}${id}`)).not.toBe(id);
      }),
      SEEDED,
    );
  });

  test('a lease that a power cut left full of zeros is empty', () => {
    expect(['', '\0'.repeat(70), '\0\0a', 'ab\0\0'].map(parseLease)).toEqual(['', '', undefined, 'ab']);
  });

  test('a cache file must agree with its name, and one that was cut gives only what its name says', () => {
    fc.assert(
      fc.property(fc.uuid(), hostile, fc.nat(), (id, network, cut) => {
        const [name, text] = [`${network}-${id}-eth0`, cache(id, network)];
        expect(parseCache(name, text)).toEqual({
          network,
          holder: id,
          addresses: ['fd00::2'],
          subnets: [expect.stringMatching(/\/64$/)],
        });
        expect(parseCache(`x${name}`, text)).toBeUndefined();
        const start = text.slice(0, 1 + (cut % (text.length - 1)));
        for (const left of [start, start.padEnd(text.length, '\0')])
          expect(parseCache(`pods-${id}-eth0`, left)).toEqual({ network: 'pods', holder: id, addresses: [] });
      }),
      SEEDED,
    );
  });

  test('what is garbled, too large or a link is reported and names nobody, and a lease that changed hands stays', async () => {
    const [pool, results] = [join(scratch, 'run/cni/nomad'), join(scratch, 'var/lib/cni/results')];
    for (const directory of [pool, results]) mkdirSync(directory, { recursive: true });
    // As on a real host. Followed outside this root, it would lead to the machine's own /run.
    symlinkSync('/run', join(scratch, 'var/run'));
    writeFileSync(join(pool, '10.0.0.1'), 'first\r\neth0');
    writeFileSync(join(pool, '10.0.0.2'), '\u0000\u0001');
    writeFileSync(join(pool, '10.0.0.3'), 'a'.repeat(4097));
    symlinkSync('10.0.0.1', join(pool, '10.0.0.4'));
    writeFileSync(join(pool, 'last_reserved_ip.0'), '10.0.0.4');
    writeFileSync(join(results, 'nomad-a-eth0'), cache('a', 'nomad') + ' '.repeat(2 ** 20));

    const [leases, caches] = [ipamCollector(hostAt(scratch)), cniCacheCollector(hostAt(scratch))];
    const host = await observe([leases, caches], systemClock);
    expect(host.of(leases).map(({ holder, uses }) => [holder, ...uses!])).toEqual([
      ['first', addressUse('10.0.0.1')],
      [undefined, addressUse('10.0.0.2')],
      [undefined, addressUse('10.0.0.3')],
      [undefined, addressUse('10.0.0.4')],
    ]);
    expect([host.of(caches), host.notes.length]).toEqual([[], 4]);

    writeFileSync(join(pool, '10.0.0.1'), 'second\r\neth0');
    await Promise.all(
      leases.remove(host.of(leases).slice(0, 1), { signal: new AbortController().signal, isShared: () => false }),
    );
    expect(readdirSync(pool)).toContain('10.0.0.1');
  });
});
