// What the host has beyond its live pods, found the way an operator would and with none of allocgc's code.
import { firewall } from '../../lab/inventory.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import { sha256 } from './checks.ts';
import type { Pod, Sandbox } from './history.ts';
import { INLINE } from './workload.ts';

const CSI = '/var/lib/kubelet/plugins/kubernetes.io/csi';

/** Each prints one line for each thing. `$1` is the plugin's folder. */
const LISTINGS = {
  lease: 'grep -H "^[0-9a-f]\\{64\\}" /var/lib/cni/networks/pods/10.*; find /var/lib/cni/networks -name "10.*" -empty',
  'CNI result': 'ls /var/lib/cni/results',
  namespace: 'ls /run/netns',
  shim: 'pgrep -af "[c]ontainerd-shim"',
  cgroup: 'find /sys/fs/cgroup/*/kubepods -type d -name "pod*"',
  'pod directory': 'ls /var/lib/kubelet/pods',
  mount: 'cut -d" " -f5 /proc/self/mountinfo | grep ^/var/lib/kubelet/',
  'volume record': `find ${CSI} -xdev -name vol_data.json`,
  'inline volume': 'ls $1/inline',
  'staged disk': 'ls $1/sessions',
  'loop device': 'for disk in $1/volumes/*disk; do losetup --associated $disk; done',
};

export async function leftBehind(host: LabHost, live: Pod[], sandboxes: Sandbox[]): Promise<string[]> {
  const list = async (script: string) =>
    (await host.attempt(['sh', '-c', script, '-', host.file('csi')])).stdout.split('\n').filter(Boolean);
  const containers = ({ uid }: Pod) => `ctr -n k8s.io containers list -q 'labels."io.kubernetes.pod.uid"==${uid}'`;
  const wanted = [
    ...(await list(live.map(containers).join(';'))),
    ...live.flatMap(({ uid, claims }) => [uid, ...claims, ...claims.map((claim) => sha256(`ext-${claim}`))]),
    // The kubelet makes an inline volume's ID from these two.
    ...live.map(({ uid }) => sha256(uid + INLINE)),
    ...sandboxes.filter(({ to }) => to === Infinity).map(({ namespace }) => namespace),
  ];
  const found = (await firewall(host)).filter((rule) => / id: /.test(rule)).map((rule) => `rule ${rule}`);
  for (const [kind, script] of Object.entries(LISTINGS))
    found.push(...(await list(script)).map((line) => `${kind} ${line.trim()}`));
  return found.filter((line) => !wanted.some((name) => line.includes(name))).map((line) => `left: ${line}`);
}
