import type { LabHost } from './lab-host.ts';
import { TOOLS } from './tools.ts';
import { until } from './wait.ts';

/** A system bus for one host, on which root may do anything. */
const BUS = `<busconfig>
  <listen>unix:path=/run/dbus/system_bus_socket</listen>
  <auth>EXTERNAL</auth>
  <policy user="root"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>`;

/** firewalld runs in the unpacked tree of its package. What it writes there stays in the host's memory. */
const MOUNT = `mkdir -p /run/fw/upper /run/fw/work /run/fw/root
mount -t overlay overlay -o lowerdir=$0,upperdir=/run/fw/upper,workdir=/run/fw/work /run/fw/root
cd /run/fw/root; mkdir -p proc dev run/dbus var/log; ln -sfn /run var/run
for path in proc dev run/dbus; do mount --bind /$path $path; done
cp /etc/passwd /etc/group /etc/protocols /etc/services etc/`;

/** Starts Debian's firewalld on a D-Bus of the host's own, and returns its `firewall-cmd`. */
export async function startFirewalld(host: LabHost): Promise<(...args: string[]) => Promise<string>> {
  const config = host.write('/run/dbus/bus.conf', BUS);
  await host.start('dbus', ['dbus-daemon', '--nofork', `--config-file=${config}`]);
  await until('the bus listens', () => host.exists('/run/dbus/system_bus_socket'));
  await host.run(['sh', '-ec', MOUNT, `${TOOLS}/firewalld`]);
  const inside = ['chroot', '/run/fw/root'];
  await host.start('firewalld', [...inside, '/usr/sbin/firewalld', '--nofork', '--nopid', '--log-target=console']);
  const command = (...args: string[]) => host.run([...inside, '/usr/bin/firewall-cmd', ...args]);
  await until('firewalld runs', () => command('--state').then(() => true));
  return command;
}
