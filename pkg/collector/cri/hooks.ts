import { z } from 'zod';
import type { Collector } from '../../model/collector.ts';
import type { PodContainer } from '../../model/kinds/runtime.ts';
import { GrpcError } from '../grpc.ts';
import { sendHook, targetOf } from './hook-request.ts';

const STATUS_MS = 5000;
/** The kubelet lets a hook that is out of time run on until its container is killed. */
const OVERTIME_MS = 10_000;
const LONGEST_MS = 2 ** 30;

const exited = z.object({ code: z.number() });
const ip = z.object({ ip: z.string() });
const sandboxStatus = z.object({ status: z.object({ network: ip.extend({ more: z.array(ip) }).nullish() }) });

/** The runtime's own message may quote the command. */
const refusal = (error: unknown): string =>
  error instanceof GrpcError ? `the runtime answered with gRPC status ${error.code}` : 'the runtime gave no answer';

export const hookStarter =
  (
    call: (method: string, request: object, timeoutMs: number) => Promise<unknown>,
  ): Collector<PodContainer>['startHook'] =>
  async ({ id, sandbox }, action, signal, timeoutMs) => {
    const ms = Math.min(timeoutMs + OVERTIME_MS, LONGEST_MS);
    if (action.is === 'command') {
      const ended = call('ExecSync', { id, command: action.command, timeout: Math.ceil(ms / 1000) }, ms)
        .then((reply) => exited.parse(reply))
        .then(({ code }) => (code === 0 ? undefined : `its command exited with status ${code}`), refusal);
      return { ended };
    }
    const target = await call('PodSandboxStatus', { id: sandbox }, STATUS_MS)
      .then((reply) => sandboxStatus.parse(reply).status.network)
      .then((network) => (network ? [network, ...network.more].map((one) => one.ip) : []))
      .then(
        (given) => targetOf(action, given),
        (error: unknown) => ({ why: refusal(error) }),
      );
    signal.throwIfAborted();
    return { ended: 'why' in target ? Promise.resolve(target.why) : sendHook(action, target.address, ms) };
  };
