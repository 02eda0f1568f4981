import type { Reply } from '../../pkg/source/replies.ts';
import type { Source } from '../../pkg/model/source.ts';
import { nomadSource } from '../../pkg/source/nomad/source.ts';
import { CONSUL_FAULTS } from './consul.ts';
import type { Events } from './event.ts';
import { PODMAN_FAULTS } from './podman.ts';
import type { Program } from './program.ts';
import { readersOf } from './readers.ts';
import type { Job } from './workload.ts';
import type { World } from './world.ts';

/** How one scheduler shows the model: its servers' replies, and the names that it gives to things on the host. */
export interface Scheduler {
  readonly name: string;
  sourceFor(world: World, program: Program): Source;
  /** Leaves out of a job what this scheduler does not have. */
  adapt<J extends Omit<Job, 'name'>>(job: J): J;
  /** The events and faults that it does not have. */
  readonly lacks: readonly string[];
  /** The faults that only it has. */
  readonly faults?: Events;
}

export const NOMAD: Scheduler = {
  name: 'nomad',
  adapt: (job) => job,
  lacks: [],
  faults: { ...CONSUL_FAULTS, ...PODMAN_FAULTS },
  sourceFor: (world, program) =>
    nomadSource(readersOf(world, program), {
      get: (path, _, client) =>
        program.ask(
          () => (client ? world.localReply(path) : world.servers.reply(path)),
          /^\/v1\/allocation\/(.*)/.exec(path)?.[1],
          client !== undefined,
        ),
      wait: (path, signal, timeoutMs) =>
        new Promise((resolve, reject) => {
          const { clock } = program.machine;
          const abort = () => (cancel(), giveUp(), reject(signal.reason));
          const end = (settle: () => void) => () => (signal.removeEventListener('abort', abort), settle());
          const cancel = clock.after(
            timeoutMs,
            end(() => reject(new Error('no answer'))),
          );
          // In a partition, the answer is lost and the connection is silent.
          const giveUp = world.servers.block(path, (reply) => {
            if (world.partitioned > 0) return;
            cancel();
            world.reach('watch', 'answered');
            clock.after(
              world.replyMs,
              end(() => resolve(reply)),
            );
          });
          signal.addEventListener('abort', abort, { once: true });
        }),
    }),
};

/** Swarm and Kubernetes have no restore to fail, and their servers answer consistently or not at all. */
export const NOMAD_ONLY = [
  'failed restore',
  'restart of all tasks',
  'filtered answers',
  'stale answers',
  'restored servers',
  'rebuilt servers',
  "a stranger's servers",
  'key rotation',
];
export const PLAIN = {
  system: false,
  logs: false,
  delayMs: 0,
  poststopMs: 0,
  exec: false,
  runtime: undefined,
  podman: undefined,
  clearUpMs: undefined,
  prestart: false,
  secrets: false,
  services: false,
};

export const json = (status: number, body: unknown): Reply => ({ status, headers: {}, body: JSON.stringify(body) });
