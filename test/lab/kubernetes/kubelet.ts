import { mkdirSync, readFileSync } from 'node:fs';
import type { Spec } from '../jobs.ts';
import type { LabHost } from '../lab-host.ts';
import { type NodeOptions, USUAL_ROOT, USUAL_SOCKET } from './options.ts';

/** The kubelet would set these for the whole kernel, so it gets stand-in files. */
const KERNEL_SETTINGS = [
  'vm/overcommit_memory',
  'vm/panic_on_oom',
  'kernel/panic',
  'kernel/panic_on_oops',
  'kernel/keys/root_maxkeys',
  'kernel/keys/root_maxbytes',
];

/** Keeps what a kubelet writes off the machine. */
export async function prepareForKubelet(host: LabHost, { root }: NodeOptions): Promise<void> {
  await host.run(['mount', '-t', 'tmpfs', 'tmpfs', '/var/log']);
  for (const setting of KERNEL_SETTINGS) {
    const standIn = host.write(`/run/kernel/${setting}`, readFileSync(`/proc/sys/${setting}`, 'utf8'));
    await host.run(['mount', '--bind', standIn, `/proc/sys/${setting}`]);
  }
  if (root) await host.run(['ln', '-s', USUAL_ROOT, root]);
}

/** Writes the kubelet's config files, and returns its flags. */
export function configureKubelet(host: LabHost, options: NodeOptions): Spec {
  const { socket = USUAL_SOCKET, root = USUAL_ROOT, podCgroups = false, kubeletConfig } = options;
  mkdirSync(host.file('manifests'), { recursive: true });
  const config = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    cgroupDriver: 'cgroupfs',
    cgroupsPerQOS: podCgroups,
    enforceNodeAllocatable: ['none'],
    failSwapOn: false,
    oomScoreAdj: 0,
    staticPodPath: host.file('manifests'),
    containerRuntimeEndpoint: `unix://${USUAL_SOCKET}`,
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'nodefs.available': '0%', 'imagefs.available': '0%' },
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    ...kubeletConfig,
  };
  const dropIn = { apiVersion: config.apiVersion, kind: config.kind, containerRuntimeEndpoint: `unix://${socket}` };
  if (socket !== USUAL_SOCKET) host.write(host.file('kubelet.d/10-runtime.conf'), JSON.stringify(dropIn));
  return {
    ...(socket !== USUAL_SOCKET && { 'config-dir': host.file('kubelet.d') }),
    ...(root !== USUAL_ROOT && { 'root-dir': root }),
    config: host.write(host.file('kubelet.json'), JSON.stringify(config)),
    kubeconfig: host.env.KUBECONFIG,
    'node-ip': host.ip,
  };
}
