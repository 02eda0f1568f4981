import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect } from '@jest/globals';
import { inventory } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { STACK } from '../../lab/stack.ts';

const { docker, containerd, cni } = STACK.releases;
const release = (start: string) => expect.stringMatching(new RegExp(`^v?${start.replaceAll('.', '\\.')}\\.`));

scenario(
  `the lab runs Nomad ${STACK.nomad}, Docker ${docker}, containerd ${containerd} and CNI plugins ${cni}`,
  async (lab) => {
    const { host, nomad } = await lab.node();
    const id = await nomad.runWeb('web', 8080);

    const { Members } = await nomad.api('GET', '/v1/agent/members');
    const { Attributes } = await nomad.api('GET', `/v1/node/${nomad.nodeId}`);
    expect([Members[0].Tags.build, Attributes['nomad.version']]).toEqual([STACK.nomad, STACK.nomad]);
    expect(Attributes['driver.docker.version']).toEqual(release(docker));

    const { Components } = JSON.parse(await host.run(['docker', 'version', '--format', '{{json .Server}}']));
    expect(Components).toContainEqual(expect.objectContaining({ Name: 'containerd', Version: release(containerd) }));

    // Debian's plugins do not know their own version, so it is read from the package that the client takes them from.
    const { config } = await nomad.api('GET', '/v1/agent/self', undefined, `http://${host.ip}:5646`);
    const [plugins] = config.Client.CNIPath.split(':');
    const changes = readFileSync(`${plugins}/../../share/doc/containernetworking-plugins/changelog.Debian.gz`);
    expect(/\((.*?)\)/.exec(gunzipSync(changes).toString())?.[1]).toEqual(release(cni));
    expect((await inventory(host, id)).leases).toEqual([`${nomad.leaseDir}/172.26.64.2`]);
  },
);
