import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, symlinkSync, truncateSync } from 'node:fs';
import { BORROWED, PROGRAM } from '../csi.ts';
import type { Spec } from '../jobs.ts';
import type { LabHost } from '../lab-host.ts';
import { type NodeOptions, USUAL_ROOT } from './options.ts';
import { pod } from './pods.ts';

export const DRIVER = 'lab.allocgc.dev';
export const DISK_BYTES = 4 * 1024 * 1024;

/** Entries for a pod's `volumes`. */
export const claimed = (name: string): Spec => ({ name, persistentVolumeClaim: { claimName: name } });
export const inline = (name: string): Spec => ({ name, csi: { driver: DRIVER } });

export const csiDriver = ({ attachable = false }: NodeOptions): Spec => ({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'CSIDriver',
  metadata: { name: DRIVER },
  spec: { attachRequired: attachable, podInfoOnMount: true, volumeLifecycleModes: ['Persistent', 'Ephemeral'] },
});

export function pluginPod(host: LabHost, { root = USUAL_ROOT }: NodeOptions): Spec {
  const writable = [root, host.file('csi'), '/dev'];
  const paths = [...writable, ...BORROWED];
  const container = {
    command: [process.execPath, PROGRAM, host.file('csi')],
    env: [{ name: 'CSI_ENDPOINT', value: `${root}/plugins_registry/${DRIVER}.sock` }],
    securityContext: { privileged: true },
    // The usual path would leave a file in the machine's /dev.
    terminationMessagePath: '/termination-log',
    volumeMounts: paths.map((mountPath, i) => ({
      name: `v${i}`,
      mountPath,
      readOnly: !writable.includes(mountPath),
      mountPropagation: mountPath === root ? 'Bidirectional' : undefined,
    })),
  };
  const volumes = paths.map((path, i) => ({ name: `v${i}`, hostPath: { path } }));
  return pod('plugin', '', container, { hostNetwork: true, volumes });
}

/** A block volume is a loop device on the file `csi/disks/<name>`, which must stay until the host goes down. */
export async function makeBacking(host: LabHost, name: string, block: boolean): Promise<string> {
  const entry = host.file(`csi/volumes/ext-${name}`);
  mkdirSync(block ? host.file('csi/volumes') : entry, { recursive: true });
  if (!block) return entry;
  const disk = host.write(host.file('csi/disks', name), '');
  truncateSync(disk, DISK_BYTES);
  const device = (await host.run(['losetup', '--find', '--show', disk])).trim();
  symlinkSync(device, entry);
  return device;
}

export function volumeObjects(name: string, block: boolean): Spec[] {
  const object = (kind: string, spec: Spec) => ({
    apiVersion: 'v1',
    kind,
    metadata: { name },
    spec: { accessModes: ['ReadWriteMany'], storageClassName: '', volumeMode: block ? 'Block' : 'Filesystem', ...spec },
  });
  return [
    object('PersistentVolume', { capacity: { storage: '1Gi' }, csi: { driver: DRIVER, volumeHandle: `ext-${name}` } }),
    object('PersistentVolumeClaim', { volumeName: name, resources: { requests: { storage: '1Gi' } } }),
  ];
}

export const attachmentName = (volume: string, node: string) =>
  `csi-${createHash('sha256').update(`ext-${volume}${DRIVER}${node}`).digest('hex')}`;

export interface PluginCall {
  method: string;
  volumeId: string;
  path: string;
  at: number;
  /** The caller's user agent. The kubelet's begins with `grpc-go`, and allocgc's with `grpc-node`. */
  client: string;
}

export function pluginCalls(host: LabHost): PluginCall[] {
  const path = host.file('csi/calls.log');
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];
  return lines.map((line) => JSON.parse(line));
}
