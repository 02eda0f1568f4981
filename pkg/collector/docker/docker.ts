import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import { outsideHost, walkProcesses } from '../../host/processes.ts';
import type { Collector, ReadContext } from '../../model/collector.ts';
import type { Container, ProcessFacts } from '../../model/kinds/runtime.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { eachOf } from '../batch.ts';
import { conform } from '../shape.ts';
import { containerList, GONE, inspected, NOT_RUNNING, stopSignalOf, toContainer } from './containers.ts';
import type { Engine } from './engine.ts';

const inspect = async (engine: Engine, id: string, signal: AbortSignal): Promise<z.infer<typeof inspected>> =>
  conform(inspected, await engine.ask((docker) => docker.getContainer(id).inspect(), signal, [GONE]));

/** The IDs that Podman's own collector lists. It is asked only when the engine, whose socket is given, is really Podman. */
export type ListedByPodman = (context: ReadContext, socket: string | undefined) => Promise<readonly string[]>;

export function dockerCollector(engine: Engine, listedByPodman?: ListedByPodman): Collector<Container> {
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
      const twice = new Set(engine.isPodman ? await listedByPodman?.(context, engine.socket) : []);
      return containers.filter(({ id }) => !twice.has(id));
    },

    // Only a sandbox is still running at this point. Docker itself refuses to remove a task that has started again.
    remove: (batch, { signal }) =>
      eachOf(batch, signal, async ({ id, step }) => {
        const options = { v: false, force: step === 'sandbox' };
        await engine.ask((docker) => docker.getContainer(id).remove(options), signal, [GONE]);
      }),

    async kill({ id }, name, signal) {
      const chosen = name ?? stopSignalOf(await inspect(engine, id, signal));
      signal.throwIfAborted();
      await engine.ask((docker) => docker.getContainer(id).kill({ signal: chosen }), signal, [GONE, NOT_RUNNING]);
    },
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
