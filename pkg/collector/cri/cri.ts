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

const CALL_MS = 50_000;
/**
 * CRI has no call that only signals, so a stop call is abandoned once it has begun. containerd then leaves the container
 * alone. CRI-O goes on, and kills it when the call's timeout has passed.
 */
const ABANDON_MS = 1000;
/** The least that the kubelet gives a container, and its default. */
const STOP_S = { least: 2, usual: 30 };
/** By CRI's numbers. An unknown state may be a running container. */
const CONTAINER_STATES = ['created', 'running', 'exited', 'unknown'] as const;
const BIDIRECTIONAL = 2;
const GONE = [GRPC.notFound];

const runtime = grpcService(new URL('cri.proto', import.meta.url), 'runtime.v1.RuntimeService');

const listed = { id: z.string().min(1), state: z.number(), annotations: z.record(z.string(), z.string()) };
const podMetadata = z.object({ name: z.string(), uid: z.string(), namespace: z.string() });
const sandboxes = z.object({ items: z.array(z.object({ ...listed, metadata: podMetadata })) });
const containers = z.object({
  items: z.array(z.object({ ...listed, sandbox: z.string(), metadata: z.object({ name: z.string() }) })),
});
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
  const call = (method: string, request = {}, tolerated: number[] = [], timeoutMs = CALL_MS): Promise<unknown> =>
    runtime({ socket: host.at(host.resolve(endpoint)), method, request, tolerated, timeoutMs });
  const read = (method: string, request = {}): Promise<unknown> =>
    call(method, request).catch((error: unknown) => {
      throw new Blind('RuntimeDown', `cannot read from ${endpoint}: ${messageOf(error)}. Check --cri-endpoint.`);
    });

  // Containers first: the sandbox of each is then sure to be listed, unless both have gone.
  const list = async (): Promise<PodContainer[]> => {
    const inner = conform(containers, await read('ListContainers')).items;
    const outer = conform(sandboxes, await read('ListPodSandbox')).items;
    const podOf = new Map(outer.map(({ id, metadata }) => [id, metadata]));
    const common = { kind: 'container', via: 'cri' } as const;
    return [
      ...inner.flatMap(({ id, sandbox, metadata: { name: task }, state: code, annotations }): PodContainer[] => {
        const [pod, state] = [podOf.get(sandbox), CONTAINER_STATES[code] ?? 'unknown'];
        if (!pod) return [];
        const live = state === 'running' || state === 'unknown';
        return [
          { ...common, id, detail: `${task} (${state})`, step: 'container', state, live, task, pod, annotations },
        ];
      }),
      ...outer.map(({ id, metadata, state: code, annotations }): PodContainer => {
        const state = code === 0 ? 'ready' : 'stopped';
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
        const all = await list();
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

      async kill({ id, stopTimeoutMs = STOP_S.usual * 1000 }, name) {
        const timeout = Math.max(STOP_S.least, Math.ceil(stopTimeoutMs / 1000));
        if (name === 'SIGKILL') await call('StopContainer', { id, timeout: 0 }, GONE);
        else await call('StopContainer', { id, timeout }, [...GONE, GRPC.deadlineExceeded], ABANDON_MS);
      },
    },

    networks: {
      name: "the CRI runtime's networks",
      async list(context) {
        endpoint = endpointIn(context);
        const { cniconfig = '{}' } = conform(status, await read('Status', { verbose: true })).info;
        return (cniConfig.safeParse(JSON.parse(cniconfig)).data?.Networks ?? []).map(({ Config }) => Config.Name);
      },
    },
  };
}
