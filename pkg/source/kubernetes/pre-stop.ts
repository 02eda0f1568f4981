// Reads the `preStop` hook that the kubelet has noted on a container. No message here quotes any part of it.
import { z } from 'zod';
import type { Hook } from '../../model/hook.ts';

const NOTED = { handler: 'io.kubernetes.container.preStopHandler', ports: 'io.kubernetes.container.ports' };

const httpGet = z.object({
  scheme: z.enum(['HTTP', 'HTTPS']).default('HTTP'),
  host: z.string().optional(),
  port: z.union([z.number(), z.string()]),
  path: z.string().default('/'),
  httpHeaders: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
});

const handler = z.object({
  exec: z.object({ command: z.array(z.string()).min(1) }).optional(),
  httpGet: httpGet.optional(),
  sleep: z.object({ seconds: z.number().min(0) }).optional(),
});

const ports = z.array(z.object({ name: z.string().optional(), containerPort: z.number() }));
const portNumber = z.coerce.number().int().min(1).max(65_535);

function read<T>(shape: z.ZodType<T>, text = ''): T | undefined {
  try {
    return shape.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** @param held the addresses in the pod's network namespace */
export function preStopOf(annotations: Readonly<Record<string, string>>, held: readonly string[]): Hook | undefined {
  if (annotations[NOTED.handler] === undefined) return undefined;
  const { exec, httpGet: get, sleep } = read(handler, annotations[NOTED.handler]) ?? {};
  if (exec) return { name: 'preStop exec hook', does: { is: 'command', command: exec.command } };
  if (get) return { name: 'preStop httpGet hook', does: requestOf(get, annotations[NOTED.ports], held) };
  if (sleep) return { name: 'preStop sleep hook', does: { is: 'wait', ms: sleep.seconds * 1000 } };
  // The API server accepts `tcpSocket`, and the kubelet fails it too.
  return { name: 'preStop hook', does: { is: 'fail', why: 'it is not a valid exec, httpGet or sleep hook' } };
}

function requestOf(get: z.infer<typeof httpGet>, noted: string | undefined, held: readonly string[]): Hook['does'] {
  const named = read(ports, noted)?.find(({ name }) => name === get.port);
  const port = portNumber.safeParse(named?.containerPort ?? get.port).data;
  if (port === undefined) return { is: 'fail', why: 'the container has no such port' };
  const { scheme, host, path, httpHeaders: headers } = get;
  return { is: 'request', isTls: scheme === 'HTTPS', host: host || undefined, port, path, headers, held };
}
