import { z } from 'zod';
import type { Host } from '../../host/host.ts';
import { isSameProcess, outsideHost, walkProcesses } from '../../host/processes.ts';
import type { Collector, ReadContext, Reader } from '../../model/collector.ts';
import { groupBy } from '../../model/group.ts';
import type { PodContainer } from '../../model/kinds/runtime.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { eachOf } from '../batch.ts';
import { GRPC, grpcService } from '../grpc.ts';
import { conform } from '../shape.ts';
import { hookStarter } from './hooks.ts';
import { CONTAINER_STATES, CriLists, SANDBOX_STATES } from './lists.ts';

const CALL_MS = 50_000;
/**
 * CRI has no call that only signals, so a stop call is abandoned once it has begun. containerd then leaves the container
 * alone. CRI-O goes on, and kills it when the call's timeout has passed.
 */
const ABANDON_MS = 1000;
const BIDIRECTIONAL = 2;
const GONE = [GRPC.notFound];

const runtime = grpcService(new URL('cri.proto', import.meta.url), 'runtime.v1.RuntimeService');

const status = z.object({ info: z.record(z.string(), z.string()) });
const details = z.object({ status: z.object({ mounts: z.array(z.object({ propagation: z.number() })) }) });
const cniConfig = z.object({ Networks: z.array(z.object({ Config: z.object({ Name: z.string() }) })).nullish() });

export interface Cri {
  readonly containers: Collector<PodContainer>;
  /** The CNI networks that the runtime says it attaches pods to. Only containerd tells. */
  readonly networks: Reader<string>;
}

/** @param endpointIn the runtime's socket, which may change from one observation to the next */
export function cri(host: Host, endpointIn: (context: ReadContext) => string): Cri {
  let endpoint = '';
  const socket = (): string => host.at(host.resolve(endpoint));
  const call = (method: string, request = {}, tolerated: number[] = [], timeoutMs = CALL_MS): Promise<unknown> =>
    runtime({ socket: socket(), method, request, tolerated, timeoutMs });
  const unreadable = (error: unknown): never => {
    if (error instanceof Blind) throw error;
    throw new Blind('RuntimeDown', `cannot read from ${endpoint}: ${messageOf(error)}. Check --cri-endpoint.`);
  };

  const list = async (signal: AbortSignal): Promise<PodContainer[]> => {
    const { containers: inner, sandboxes: outer } = await runtime
      .connect(socket(), (send) =>
        new CriLists((method, request) => send({ method, request, timeoutMs: CALL_MS }), signal).all(),
      )
      .catch(unreadable);
    const podOf = new Map(outer.map(({ id, metadata }) => [id, metadata]));
    const common = { kind: 'container', via: 'cri' } as const;
    return [
      ...inner.flatMap(({ id, sandbox, metadata: { name: task }, state: code, annotations }): PodContainer[] => {
        const [pod, state] = [podOf.get(sandbox), CONTAINER_STATES[code] ?? 'unknown'];
        if (!pod) return [];
        // An unknown state may be a running container.
        const live = state === 'running' || state === 'unknown';
        const detail = `${task} (${state})`;
        return [{ ...common, id, detail, step: 'container', state, live, task, sandbox, pod, annotations }];
      }),
      ...outer.map(({ id, metadata, state: code, annotations }): PodContainer => {
        const state = SANDBOX_STATES[code] ?? 'stopped';
        return { ...common, id, detail: `sandbox (${state})`, step: 'sandbox', state, pod: metadata, annotations };
      }),
    ];
  };

  // A container's mounts never change, so each is asked about once.
  let mounters = new Map<string, boolean>();
  const isMounter = async (id: string): Promise<boolean> => {
    const reply = conform(details.optional(), await call('ContainerStatus', { id }, GONE));
    return reply?.status.mounts.some(({ propagation }) => propagation === BIDIRECTIONAL) ?? false;
  };

  return {
    containers: {
      name: 'the CRI runtime',
      kinds: ['container'],
      via: 'cri',

      async list(context) {
        endpoint = endpointIn(context);
        const visible = groupBy(context.once(walkProcesses), ({ container }) => [container]);
        const all = await list(context.signal);
        const running = all.filter(({ state }) => state === 'running');
        if (running.length > 0 && !all.some(({ id }) => visible.has(id))) {
          throw outsideHost('pods are running, but none of their processes can be seen');
        }
        const live = all.filter((one) => one.live).map(({ id }) => id);
        const ask = async (id: string): Promise<[string, boolean]> => [id, mounters.get(id) ?? (await isMounter(id))];
        mounters = new Map(await Promise.all(eachOf(live, context.signal, ask)));
        return all.map((one) => {
          if (mounters.get(one.id)) return { ...one, mounter: true };
          // The processes were read first, so each is read again: it may have ended since.
          const survived = one.state === 'exited' && visible.get(one.id)?.some(isSameProcess);
          return survived ? { ...one, survived } : one;
        });
      },

      // Stopping a sandbox makes the runtime take down its network, as it would for the kubelet.
      remove: (batch, { signal }) =>
        eachOf(batch, signal, async ({ id, step }) => {
          if (step === 'sandbox') await call('StopPodSandbox', { id }, GONE);
          signal.throwIfAborted();
          await call(step === 'sandbox' ? 'RemovePodSandbox' : 'RemoveContainer', { id }, GONE);
        }),

      async kill({ id }, name, _, timeoutMs) {
        const timeout = Math.ceil(timeoutMs / 1000);
        if (name === 'SIGKILL') await call('StopContainer', { id, timeout: 0 }, GONE);
        else await call('StopContainer', { id, timeout }, [...GONE, GRPC.deadlineExceeded], ABANDON_MS);
      },

      startHook: hookStarter((method, request, timeoutMs) => call(method, request, [], timeoutMs)),
    },

    networks: {
      name: "the CRI runtime's networks",
      async list(context) {
        endpoint = endpointIn(context);
        const { cniconfig = '{}' } = conform(status, await call('Status', { verbose: true }).catch(unreadable)).info;
        return (cniConfig.safeParse(JSON.parse(cniconfig)).data?.Networks ?? []).map(({ Config }) => Config.Name);
      },
    },
  };
}
