import { expect } from '@jest/globals';
import { makeBacking } from '../../lab/kubernetes/volumes.ts';
import { type LabHost, takeDown } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';

/** A disk, and a loop device on a bind mount of it, as a kubelet makes one. */
async function mappedDisk(host: LabHost, map: string): Promise<void> {
  const device = await makeBacking(host, 'disk', true);
  await host.run(['mount', '--bind', device, host.write(map, '')]);
  await host.run(['losetup', '--find', map]);
}

scenario(
  "a lab host that goes down detaches its own loop devices, and not another host's of the same path",
  async (lab) => {
    const [going, staying, watcher] = [await lab.host(), await lab.host(), await lab.host()];
    const map = `/var/lib/kubelet/map-${process.pid}`;
    const disks = [going, staying].map((host) => host.file('csi/disks/disk'));
    const attached = async () => {
      const files = (await watcher.run(['losetup', '--list', '--noheadings', '--output', 'BACK-FILE'])).split('\n');
      return disks.filter((disk) => files.some((file) => file.startsWith(disk)));
    };
    for (const host of [going, staying]) await mappedDisk(host, map);
    expect(await attached()).toEqual(disks);

    // A disk stays attached for as long as the device on top of it does.
    await takeDown(going.dir);
    expect(await attached()).toEqual([disks[1]]);
    expect(await staying.run(['losetup', '--associated', map])).toContain(map);
    await takeDown(staying.dir);
    expect(await attached()).toEqual([]);
  },
);
