// The churn's pod. It answers on a host port, and each second it reads and writes its volumes and notes the result.
import type { Spec } from '../../lab/jobs.ts';
import { claimed, inline, pod } from '../../lab/kubernetes.ts';
import { sha256 } from './checks.ts';
import { TERMINATION_SECONDS } from './history.ts';
import { SECTOR, SEED_BYTES, type Volume } from './volumes.ts';

export interface Workload {
  name: string;
  number: number;
  port: number;
  volumes: Volume[];
  /** It is pulled for each pod. */
  image?: string;
}

export const INLINE = 'scratch';

/** A shell command that fails if the volume has lost its bytes, or takes none. */
function use({ name, block, seed }: Volume, { name: writer, number }: Workload): string {
  const hasSeed = (read: string) => `${read} | sha256sum | grep -q ${sha256(seed.subarray(0, SEED_BYTES))}`;
  if (!block) return `${hasSeed(`cat /${name}/seed`)} && echo ${writer} >>/${name}/${writer}`;
  const write = `dd of=/dev/${name} bs=${SECTOR} seek=${SEED_BYTES / SECTOR + number} conv=notrunc status=none`;
  return `${hasSeed(`head -c ${SEED_BYTES} /dev/${name}`)} && printf ${writer} | ${write}`;
}

/** @param notes the host's folder for the pods' own logs */
export function manifestOf(workload: Workload, notes: string): Spec {
  const { name, number, port, volumes, image } = workload;
  const script = `
    trap ${number % 3 === 0 ? '""' : 'exit'} TERM
    note() { echo $(date +%s) "$@" >>/notes/${name}; }
    note start
    head -c 4096 /dev/urandom >/${INLINE}/seed; sha256sum /${INLINE}/seed >/sum
    mkdir /www; echo ${name} >/www/index.html; httpd -h /www
    while :; do
      faults=
      sha256sum -cs /sum || faults=${INLINE}
      ${volumes.map((volume) => `${use(volume, workload)} || faults="$faults ${volume.name}"`).join('\n')}
      note beat $faults
      sleep 1 & wait $!
    done`;
  const namesOf = (block: boolean) => volumes.filter((one) => one.block === block).map((one) => one.name);
  const container = {
    ...(image && { image, imagePullPolicy: 'Always' }),
    ports: [{ containerPort: 80, hostPort: port }],
    volumeMounts: ['notes', INLINE, ...namesOf(false)].map((one) => ({ name: one, mountPath: `/${one}` })),
    volumeDevices: namesOf(true).map((one) => ({ name: one, devicePath: `/dev/${one}` })),
  };
  return pod(name, script, container, {
    terminationGracePeriodSeconds: TERMINATION_SECONDS,
    volumes: [{ name: 'notes', hostPath: { path: notes } }, inline(INLINE), ...volumes.map((one) => claimed(one.name))],
  });
}
