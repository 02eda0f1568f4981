import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { hostAddress } from '../../host/address.ts';
import { outsideHost, walkProcesses } from '../../host/processes.ts';
import type { Collector } from '../../model/collector.ts';
import type { Container, ProcessFacts } from '../../model/kinds/runtime.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { eachOf } from '../batch.ts';
import { conform } from '../shape.ts';
import type { Engine } from './engine.ts';

const ENDED = ['created', 'exited', 'dead', 'removing'];

const containerList = z.array(
  z.object({
    Id: z.string().regex(/^[0-9a-f]{64}$/),
    Names: z.array(z.string()).nullish(),
    State: z.string(),
    Labels: z.record(z.string(), z.string()).nullish(),
    Mounts: z.array(z.object({ Source: z.string().optional() })).nullish(),
    NetworkSettings: z.object({ Networks: z.record(z.string(), z.unknown()).nullish() }).nullish(),
    Ports: z
      .array(z.object({ IP: z.string().optional(), PublicPort: z.number().optional(), Type: z.string() }))
      .nullish(),
  }),
);

const inspected = z
  .object({
    Config: z.object({ StopSignal: z.string().nullish() }),
    State: z.object({ Running: z.boolean(), Pid: z.number() }),
  })
  .optional();

const [GONE, NOT_RUNNING] = [404, 409];

const inspect = async (engine: Engine, id: string, signal: AbortSignal): Promise<z.infer<typeof inspected>> =>
  conform(inspected, await engine.ask((docker) => docker.getContainer(id).inspect(), signal, [GONE]));

export function dockerCollector(engine: Engine): Collector<Container> {
  return {
    name: 'Docker',
    kinds: ['container'],

    async list(context) {
      const processes = context.once(walkProcesses);
      if (engine.isAbsent(processes)) return [];
      const reply = await engine
        .ask((docker) => docker.listContainers({ all: true }), context.signal)
        .catch((error: unknown) => {
          throw new Blind('RuntimeDown', `cannot list Docker's containers at ${engine.address}: ${messageOf(error)}`);
        });
      const containers = conform(containerList, reply).map(toContainer);
      await requireVisible(engine, containers, processes, context.signal);
      return containers;
    },

    // Only a sandbox is still running at this point. Docker itself refuses to remove a task that has started again.
    remove: (batch, { signal }) =>
      eachOf(batch, signal, async ({ id, step }) => {
        const options = { v: false, force: step === 'sandbox' };
        await engine.ask((docker) => docker.getContainer(id).remove(options), signal, [GONE]);
      }),

    async kill({ id }, name, signal) {
      const chosen = name ?? ((await inspect(engine, id, signal))?.Config.StopSignal || 'SIGTERM');
      signal.throwIfAborted();
      await engine.ask((docker) => docker.getContainer(id).kill({ signal: chosen }), signal, [GONE, NOT_RUNNING]);
    },
  };
}

function toContainer(listed: z.infer<typeof containerList>[number]): Container {
  const { Id, Names, State, Labels, Mounts, NetworkSettings, Ports } = listed;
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
    networks: NetworkSettings?.Networks ? Object.keys(NetworkSettings.Networks) : undefined,
    ports: (Ports ?? []).flatMap(({ IP, PublicPort, Type }) =>
      PublicPort ? [{ port: PublicPort, protocol: Type, address: hostAddress(IP) }] : [],
    ),
  };
}

/** Safety rule 4: when no running container has a process here, this is not the engine's host, or not its PID namespace. */
async function requireVisible(
  engine: Engine,
  containers: readonly Container[],
  processes: readonly ProcessFacts[],
  signal: AbortSignal,
): Promise<void> {
  const visible = new Set(processes.map(({ container }) => container));
  const running = containers.filter(({ live }) => live);
  const [sample] = running;
  if (!sample || running.some(({ id }) => visible.has(id))) return;
  const isHidden = async (): Promise<boolean> => {
    const state = (await inspect(engine, sample.id, signal).catch(() => undefined))?.State;
    return state !== undefined && state.Running && state.Pid > 0 && !existsSync(`/proc/${state.Pid}`);
  };
  // Docker learns of an exit a moment late.
  if ((await isHidden()) && (await sleep(1000).then(isHidden))) {
    throw outsideHost(`container ${sample.id.slice(0, 12)} runs, but its process cannot be seen`);
  }
}
