import { expect } from '@jest/globals';
import { scan, sweep } from '../../lab/allocgc.ts';
import { scenario } from '../../lab/scenario.ts';
import { strandedClaim } from '../../lab/stranded-claim.ts';
import { until } from '../../lab/wait.ts';

scenario(
  "Nomad refuses to detach a deleted node's CSI claim, and the leak's first command releases it",
  async (lab) => {
    const { host, nomad, owner, claims, commands } = await strandedClaim(lab);
    const [approved, named] = [[owner], ['--collect', 'default,csi-claim']];
    for (const asking of [approved, named]) {
      expect((await sweep(host, ['--controller', ...asking])).of(owner)).toMatchObject({
        phase: 'Failed',
        message: expect.stringMatching(/nomad system gc.*Nomad refused to detach volume data/),
      });
    }
    expect(await claims()).toHaveLength(1);

    await nomad.cli(...commands[0]);
    await until('the claim is released', async () => (await claims()).length === 0);
    expect(await scan(host, ['--controller'])).toMatchObject({ status: 0, states: {} });
  },
);
