import { z } from 'zod';

/** Go leaves an empty list or map as null. */
export const list = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const nanoseconds = z.number().nullish();

const task = z.object({
  Name: z.string(),
  Driver: z.string(),
  Leader: z.boolean().nullish(),
  KillSignal: z.string().nullish(),
  KillTimeout: nanoseconds,
  ShutdownDelay: nanoseconds,
  CSIPluginConfig: z.object({ ID: z.string(), Type: z.string(), StagePublishBaseDir: z.string().nullish() }).nullish(),
  Lifecycle: z.object({ Hook: z.string(), Sidecar: z.boolean().nullish() }).nullish(),
});

const meta = z.record(z.string(), z.string()).nullish();
const request = z.object({ Type: z.string(), Source: z.string(), PerAlloc: z.boolean().nullish() });
const group = z.object({
  Name: z.string(),
  ShutdownDelay: nanoseconds,
  Meta: meta,
  Tasks: list(task),
  Volumes: z.record(z.string(), request).nullish(),
});

const port = z.object({ Value: z.number() });
const network = z.object({
  Mode: z.string().nullish(),
  IP: z.string().nullish(),
  ReservedPorts: list(port),
  DynamicPorts: list(port),
});

const taskState = z.object({
  State: z.string(),
  StartedAt: z.string().nullish(),
  Events: z.array(z.object({ Type: z.string() })).nullish(),
});

/** Only what the verdicts need. The rest of a job, with its secrets, is dropped as it is read. */
export const allocation = z.object({
  ID: z.string(),
  Name: z.string(),
  Namespace: z.string(),
  NodeID: z.string().min(1),
  JobID: z.string(),
  TaskGroup: z.string(),
  DesiredStatus: z.string(),
  ClientStatus: z.string(),
  NextAllocation: z.string().nullish(),
  PreviousAllocation: z.string().nullish(),
  CreateIndex: z.number(),
  ModifyIndex: z.number(),
  ModifyTime: nanoseconds,
  NetworkStatus: z.object({ Address: z.string().nullish() }).nullish(),
  TaskStates: z.record(z.string(), taskState).nullish(),
  Job: z.object({ Meta: meta, TaskGroups: list(group) }).nullish(),
  AllocatedResources: z
    .object({
      Shared: z.object({
        Networks: list(network),
        Ports: list(port.extend({ HostIP: z.string().nullish() })),
      }),
      Tasks: z.record(z.string(), z.object({ Networks: list(network) })).nullish(),
    })
    .nullish(),
});

export const allocations = list(allocation);

export const node = z.object({
  ID: z.string(),
  Name: z.string().optional(),
  Status: z.string(),
  HTTPAddr: z.string().nullish(),
  TLSEnabled: z.boolean().nullish(),
  Drivers: z.record(z.string(), z.object({ Detected: z.boolean().nullish() }).nullable()).nullish(),
});

const volume = z.object({
  ID: z.string(),
  Namespace: z.string(),
  PluginID: z.string(),
  ExternalID: z.string().nullish(),
});
export const volumes = list(volume);

export const members = z.object({ ServerRegion: z.string().min(1) });

/** HCL blocks arrive as lists of objects, JSON ones as objects. */
const block = <T extends z.ZodType>(content: T): z.ZodType<z.output<T>[]> =>
  z.preprocess((value) => [value ?? []].flat(), z.array(content));

export const agentSelf = z.object({
  config: z.object({
    Client: z.object({ Options: z.record(z.string(), z.string()).nullish() }).nullish(),
    Plugins: list(
      z.object({
        Name: z.string(),
        Config: z.object({ gc: block(z.object({ container: z.unknown().optional() })).optional() }).nullish(),
      }),
    ),
  }),
});

export type Allocation = z.infer<typeof allocation>;
export type TaskState = z.infer<typeof taskState>;
export type Task = z.infer<typeof task>;
export type NodeRecord = z.infer<typeof node>;
export type Group = z.infer<typeof group>;
export type Volume = z.infer<typeof volume>;
