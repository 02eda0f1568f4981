// Removing leaked networks, beside an operator's script and the plugins' own DEL. Each time includes the program's start.
import { ALLOCGC } from '../lab/allocgc.ts';
import { PROJECT, script } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { watchLock } from '../lab/lock-watch.ts';
import { rounded, secondsFor } from '../lab/usage.ts';
import { expectNetworks, makeNetworks, NETWORKS } from './networks.ts';

const SWEEP = [...ALLOCGC, 'sweep', '--grace', '0'];

export const removal = () =>
  inLab(async (lab) => {
    const { host, nomad } = await lab.node();
    const runs = [
      ['allocgc', 1000, SWEEP],
      ['allocgc', 2000, SWEEP],
      ['allocgc', 100, SWEEP],
      ['CNI DEL', 100, script(NETWORKS, 'del')],
      ['a script', 100, ['bash', `${PROJECT}test/bench/inside/naive-sweep`, nomad.nodeId]],
    ] as const;
    const rows = [];
    for (const [by, networks, command] of runs) {
      await makeNetworks(host, networks);
      const longestWait = await watchLock(host, '/var/lib/cni/networks/nomad/lock');
      const seconds = await secondsFor(() => host.run([...command]));
      const lockSeconds = rounded(await longestWait(), 2);
      await expectNetworks(host, 0);
      rows.push({ by, networks, seconds, lockSeconds });
      console.error(
        `${by}, ${networks} networks: ${rounded(seconds, 2)} s, longest wait for the lock ${lockSeconds} s`,
      );
    }
    const scriptSeconds = rows.at(-1)!.seconds;
    console.log("speed: the script's time for 100, over this time (reach: 10 at 100, and 1 at 1,000)");
    console.log("lockSeconds: the longest that another process waited for host-local's lock (reach: under 1)");
    console.table(
      rows.map((row) => ({ ...row, seconds: rounded(row.seconds, 2), speed: rounded(scriptSeconds / row.seconds) })),
    );
  });
