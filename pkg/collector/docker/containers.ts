// Containers as Docker's API shows them. Podman serves the same API.
import { z } from 'zod';
import { hostAddress } from '../../host/address.ts';
import type { Container } from '../../model/kinds/runtime.ts';
import { conform } from '../shape.ts';

/** The last three are Podman's own words. Any other state, such as `paused` or `stopping`, counts as running. */
const ENDED = ['created', 'exited', 'dead', 'removing', 'configured', 'initialized', 'stopped'];

export const containerList = z.array(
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

export const inspected = z
  .object({
    Config: z.object({ StopSignal: z.union([z.string(), z.number()]).nullish() }),
    State: z.object({ Running: z.boolean(), Pid: z.number() }),
  })
  .optional();

export const [GONE, NOT_RUNNING] = [404, 409];

export const stopSignalOf = (reply: unknown): string =>
  String(conform(inspected, reply)?.Config.StopSignal || 'SIGTERM');

export function toContainer(listed: z.infer<typeof containerList>[number]): Container {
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
