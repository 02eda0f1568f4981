import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import { z } from 'zod';
import { hostAddress } from '../../host/address.ts';
import { outsideHost, type ProcessFacts, walkProcesses } from '../../host/processes.ts';
import { conform } from '../../host/shape.ts';
import type { Collector } from '../../model/collector.ts';
import type { Resource } from '../../model/resource.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { eachOf } from '../batch.ts';
import type { Engine } from './engine.ts';

const ENDED = ['created', 'exited', 'dead', 'removing'];

export interface Container extends Resource {
  readonly name: string;
  /** Docker's own word, such as `created`. */
  readonly state: string;
  readonly labels: Readonly<Record<string, string>>;
  /** The host paths that are mounted into it. */
  readonly binds: readonly string[];
}

const containerList = z.array(
  z.object({
    Id: z.string().regex(/^[0-9a-f]{64}$/),
    Names: z.array(z.string()).nullish(),
    State: z.string(),
    Labels: z.record(z.string(), z.string()).nullish(),
    Mounts: z.array(z.object({ Source: z.string().optional() })).nullish(),
    Ports: z
      .array(z.object({ IP: z.string().optional(), PublicPort: z.number().optional(), Type: z.string() }))
      .nullish(),
  }),
);

const statusOf = (error: unknown): number | undefined => (error as { statusCode?: number }).statusCode;

/** Passes over the answers which say that the container is already gone, or already stopped. */
async function unless(statuses: readonly number[], call: Promise<unknown>): Promise<void> {
  try {
    await call;
  } catch (error) {
    if (!statuses.includes(statusOf(error) ?? 0)) throw error;
  }
}

export function dockerCollector(engine: Engine): Collector<Container> {
  return {
    name: 'Docker',
    kinds: ['container'],

    async list(observation) {
      const processes = observation.once(walkProcesses);
      if (engine.isAbsent(processes)) return [];
      const docker = await engine.client();
      const reply = await docker
        .listContainers({ all: true, abortSignal: observation.signal })
        .catch((error: unknown) => {
          throw new Blind('RuntimeDown', `no list of containers from ${engine.address}: ${messageOf(error)}`);
        });
      const containers = conform(containerList, reply).map(toContainer);
      await requireVisible(docker, containers, processes);
      return containers;
    },

    // Only a sandbox is still running at this point. Docker itself refuses to remove a task that has started again.
    remove: (batch, { signal }) =>
      eachOf(batch, signal, async ({ id, step }) => {
        const container = (await engine.client()).getContainer(id);
        await unless([404], container.remove({ force: step === 'sandbox', v: false, abortSignal: signal }));
      }),

    async kill({ id }, name, abortSignal) {
      const container = (await engine.client()).getContainer(id);
      const send = async (): Promise<void> => {
        const config = name
          ? undefined
          : ((await container.inspect({ abortSignal })).Config as { StopSignal?: string });
        await container.kill({ signal: name ?? (config?.StopSignal || 'SIGTERM'), abortSignal });
      };
      await unless([404, 409], send());
    },
  };
}

function toContainer({ Id, Names, State, Labels, Mounts, Ports }: z.infer<typeof containerList>[number]): Container {
  // Links give a container further names, each with a second slash.
  const name = Names?.find((one) => one.lastIndexOf('/') === 0)?.slice(1) ?? '';
  return {
    kind: 'container',
    id: Id,
    detail: `${name} (${State})`,
    step: 'container',
    live: !ENDED.includes(State),
    name,
    state: State,
    labels: Labels ?? {},
    binds: (Mounts ?? []).flatMap(({ Source }) => Source ?? []),
    ports: (Ports ?? []).flatMap(({ IP, PublicPort, Type }) =>
      PublicPort ? [{ port: PublicPort, protocol: Type, address: hostAddress(IP) }] : [],
    ),
  };
}

/** Safety rule 4: when no running container has a process here, this is not the engine's host, or not its PID namespace. */
async function requireVisible(
  docker: Docker,
  containers: readonly Container[],
  processes: readonly ProcessFacts[],
): Promise<void> {
  const visible = new Set(processes.map(({ container }) => container));
  const running = containers.filter(({ live }) => live);
  const [sample] = running;
  if (!sample || running.some(({ id }) => visible.has(id))) return;
  const isHidden = async (): Promise<boolean> => {
    const state = (
      await docker
        .getContainer(sample.id)
        .inspect()
        .catch(() => undefined)
    )?.State;
    return state !== undefined && state.Running && state.Pid > 0 && !existsSync(`/proc/${state.Pid}`);
  };
  // Docker learns of an exit a moment late.
  if ((await isHidden()) && (await sleep(1000).then(isHidden))) {
    throw outsideHost(`container ${sample.id.slice(0, 12)} runs, but its process cannot be seen`);
  }
}
