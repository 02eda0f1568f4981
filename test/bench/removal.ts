// Removing leaked networks, beside an operator's script and the plugins' own DEL. Each time includes the program's start.
import { ALLOCGC } from '../lab/allocgc.ts';
import { PROJECT, script } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { rounded, secondsFor } from '../lab/usage.ts';
import { expectNetworks, makeNetworks, NETWORKS } from './networks.ts';

const SWEEP = [...ALLOCGC, 'sweep', '--grace', '0'];

export const removal = () =>
  inLab(async (lab) => {
    const { host, nomad } = await lab.node();
    const runs = [
      ['a script', 100, ['bash', `${PROJECT}test/bench/inside/naive-sweep`, nomad.nodeId]],
      ['CNI DEL', 100, script(NETWORKS, 'del')],
      ['allocgc', 100, SWEEP],
      ['allocgc', 1000, SWEEP],
    ] as const;
    const rows = [];
    for (const [by, networks, command] of runs) {
      await makeNetworks(host, networks);
      const seconds = await secondsFor(() => host.run([...command]));
      await expectNetworks(host, 0);
      rows.push({ by, networks, seconds });
    }
    console.log("speed: the script's time for 100, over this time (reach: 10 at 100, and 1 at 1,000)");
    console.table(
      rows.map((row) => ({ ...row, seconds: rounded(row.seconds, 2), speed: rounded(rows[0].seconds / row.seconds) })),
    );
  });
