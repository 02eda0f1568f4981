// Removing leaked networks, beside an operator's script and the plugins' own DEL. Each time includes the program's start.
import { rmSync } from 'node:fs';
import { ALLOCGC } from '../lab/allocgc.ts';
import { type LabHost, PROJECT, script } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { watchLock } from '../lab/lock-watch.ts';
import { rounded } from '../lab/usage.ts';
import { type Backend, expectNetworks, makeNetworks, NETWORKS } from './networks.ts';

const SWEEP = [...ALLOCGC, 'sweep', '--grace', '0'];
const TIMED = 'TIMEFORMAT="%R %U %S"; { time "$@" >/dev/null 2>&3; } 3>&2 2>&1';

async function measure(host: LabHost, by: string, rules: Backend, networks: number, command: string[]) {
  rmSync(host.env.ALLOCGC_STATE_DIR, { recursive: true, force: true });
  await makeNetworks(host, networks, rules);
  const longestWait = await watchLock(host, '/var/lib/cni/networks/nomad/lock');
  const [seconds, user, system] = (await host.run(['bash', '-c', TIMED, '-', ...command])).split(' ').map(Number);
  const lockSeconds = rounded(await longestWait(), 2);
  await expectNetworks(host, 0, rules);
  console.error(
    `${by}, ${networks} networks with ${rules}: ${seconds} s, ${rounded(user + system)} s of processor time`,
  );
  const msEach = rounded((1000 * seconds) / networks);
  return { by, rules, networks, seconds: rounded(seconds, 2), msEach, cpuSeconds: rounded(user + system), lockSeconds };
}

export const removal = () =>
  inLab(async (lab) => {
    const { host, nomad } = await lab.node();
    const naive = ['bash', `${PROJECT}test/bench/inside/naive-sweep`, nomad.nodeId];
    const rows = [
      await measure(host, 'a script', 'iptables', 20, naive),
      await measure(host, 'CNI DEL', 'iptables', 20, script(NETWORKS, 'del')),
      await measure(host, 'allocgc', 'iptables', 1000, SWEEP),
    ];
    // A BusyBox that fails leaves the unmounts to util-linux, as on a host that has none.
    const busybox = host.write(host.file('bin/busybox'), '#!/bin/sh\nexit 127\n', 0o755);
    rows.push(await measure(host, 'allocgc, no BusyBox', 'iptables', 1000, SWEEP));
    rmSync(busybox);
    rows.push(await measure(host, 'allocgc', 'nftables', 1000, SWEEP));
    console.log(
      'aim: 5 s for 1,000 networks. The baselines remove only 20, and take longer for each when there are more',
    );
    console.log("cpuSeconds: with its commands, without Nomad's server");
    console.log("lockSeconds: the longest that another process waited for host-local's lock (aim: under 1)");
    console.table(rows);
  });
