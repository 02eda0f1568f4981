// The churn's volumes: what is put in each, and what must be in it at the end.
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import type { Kubernetes } from '../../lab/kubernetes.ts';
import { DISK_BYTES } from '../../lab/kubernetes/volumes.ts';
import { sha256 } from './checks.ts';
import type { Pod } from './history.ts';

/** Pods read this much of a disk each second. Each pod has one sector after it, by its number. */
export const SEED_BYTES = 64 * 1024;
export const SECTOR = 512;

export interface Volume {
  name: string;
  block: boolean;
  /** Its directory, or its device. */
  backing: string;
  /** The file `seed`, or the whole disk, before any pod has run. */
  seed: Buffer;
}

export async function seededVolume(cluster: Kubernetes, name: string, block: boolean): Promise<Volume> {
  const backing = await cluster.addVolume(name, { block });
  const seed = randomBytes(block ? DISK_BYTES : SEED_BYTES);
  writeFileSync(block ? backing : `${backing}/seed`, seed, { flag: block ? 'r+' : 'w' });
  return { name, block, backing, seed };
}

const beatsOf = ({ notes }: Pod) => notes.filter(({ is }) => is === 'beat').length;

/** A pod writes before it notes a beat, so one that has noted none may have written too. */
function diskDamage({ backing, seed }: Volume, users: Pod[]): string[] {
  const [found, expected] = [readFileSync(backing), Buffer.from(seed)];
  for (const pod of users) {
    const offset = SEED_BYTES + pod.number * SECTOR;
    const wrote = beatsOf(pod) > 0 || found.subarray(offset, offset + pod.name.length).toString() === pod.name;
    if (wrote) expected.write(pod.name, offset);
  }
  return sha256(found) === sha256(expected) ? [] : ['its checksum is wrong'];
}

function fileDamage({ backing, seed }: Volume, users: Pod[]): string[] {
  const files = new Map(readdirSync(backing).map((name) => [name, readFileSync(`${backing}/${name}`)]));
  const isWhole = (pod: Pod) => {
    const text = files.get(pod.name)?.toString() ?? '';
    const lines = text.split('\n').length - 1;
    return lines >= beatsOf(pod) && text === `${pod.name}\n`.repeat(lines);
  };
  return [
    ...(sha256(files.get('seed') ?? '') === sha256(seed) ? [] : ['the checksum of its seed is wrong']),
    ...users.filter((pod) => !isWhole(pod)).map(({ name }) => `what pod ${name} wrote is not whole`),
  ];
}

export const dataLost = (volumes: Volume[], pods: Pod[]): string[] =>
  volumes.flatMap((volume) => {
    const users = pods.filter(({ claims }) => claims.includes(volume.name));
    return (volume.block ? diskDamage : fileDamage)(volume, users).map((damage) => `volume ${volume.name}: ${damage}`);
  });
