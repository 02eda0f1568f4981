// The kinds of object. The CRDs and their reference are generated from these schemas.
import { z } from 'zod';
import { PHASES } from '../model/ledger.ts';
import type { API_VERSION } from './api-group.ts';

const text = (description: string): z.ZodString => z.string().describe(description);
const time = (description: string): z.ZodString => z.string().meta({ description, format: 'date-time' });
const flag = (description: string): z.ZodBoolean => z.boolean().describe(description);
const whole = (description: string): z.ZodInt => z.int().describe(description);
const group = <T extends z.ZodRawShape>(description: string, fields: T): z.ZodObject<T> =>
  z.object(fields).describe(description);
const list = <T extends z.ZodRawShape>(description: string, fields: T): z.ZodArray<z.ZodObject<T>> =>
  z.array(z.object(fields)).describe(description);
const FIXED = { 'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'cannot be changed' }] };

export const condition = z.object({
  type: text('The name of the condition.'),
  status: z.enum(['True', 'False']).describe('Whether the condition is true.'),
  reason: text('The cause, as one CamelCase word.'),
  message: text('The cause, as a sentence.'),
  lastTransitionTime: time('When the condition last changed.'),
});

const conditions = (description: string): z.ZodArray<typeof condition> =>
  z.array(condition).meta({ description, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });

const observedGeneration = whole('The generation of the spec that the agent has applied.').optional();

const ledger = text("The controller's saved state for this object, which the next leader reads.").optional();

export const leak = group('What an unwanted workload left on a node. Deleting this object removes nothing.', {
  spec: group('The owner of the leak, and the fields that an operator sets.', {
    node: text("The node whose agent reports this leak, or the name of the controller's Lease.").meta(FIXED),
    owner: group('The allocation, task or pod that left the resources behind.', {
      source: text('The scheduler: nomad, swarm or kubernetes.'),
      id: text('The full ID of the allocation, task or pod.'),
      name: text('Its name, if known.').optional(),
      namespace: text('Its namespace in that scheduler, if known.').optional(),
    }).meta(FIXED),
    approved: flag(
      'Set to true to collect the leak now, in any mode. The approval covers the reason and the holds in the current status, and ends if they change.',
    ).optional(),
    hold: flag(
      'Set to true to keep the leak, even if it is approved. Set to false to end the hold. Deleting the object does not end it.',
    ).optional(),
  }),
  status: group("A copy of the agent's saved state. The agent overwrites any edit.", {
    phase: z.enum(PHASES).describe('The state of the leak. Reported marks a finding, which is left alone.'),
    reason: text('Why this is a leak or a finding, such as Forgotten or Terminated.'),
    message: text('What is wrong, what the agent is waiting for, and what you can do.'),
    heldBy: text('Why the leak is held, such as OperatorHold or ClientDown.').optional(),
    firstSeen: time('When the leak was first seen.'),
    dueAt: time(
      'When its grace period ends, or since when it has been Confirmed, Collecting or Failed. Absent while it is held.',
    ).optional(),
    resources: list('What is left or, once Collected, what was removed. Kubernetes stores the first 100.', {
      kind: text('The kind of resource, as named in --collect.'),
      id: text('The full ID of the resource, unique within its kind.'),
      detail: text('A short description of the resource.'),
    }),
    ports: z.array(z.int()).describe('The host ports that these resources have.').optional(),
    approved: flag('Whether an approval is in effect.'),
    hold: flag("Whether an operator's hold is in effect, set on this object or on the node."),
    releases: z.array(z.string()).describe('The holds that an approval would release.'),
    brief: group('Short values for the columns of a table.', {
      id: text("The owner's short ID.").optional(),
      workload: text("The owner's name, or a dash if it is not known.").optional(),
      owner: text("The owner's name, or its short ID if the name is not known."),
      resources: text('The resources, counted by kind.'),
    }),
    ledger,
    observedGeneration,
    conditions: conditions('The conditions Confirmed, Held and Collected.'),
  }),
});

const origin = {
  by: text('Who set it.').optional(),
  at: time('When it was set.'),
  reason: text('Why it was set.').optional(),
};

const fleetSwitch = (name: string): z.ZodOptional<z.ZodObject<typeof origin & { isOn: z.ZodBoolean }>> =>
  group(`The fleet's ${name}.`, { isOn: flag('Whether it is in effect.'), ...origin }).optional();

export const nodeReport = group('The state of one agent.', {
  spec: group('The node of this report, and the field that an operator sets.', {
    node: text("The node that the agent runs on, or the name of the controller's Lease.").meta(FIXED),
    paused: flag(
      'Set to true to stop all removals on this node, and to false to resume. Deleting the object does not end the pause.',
    ).optional(),
  }),
  status: group("The agent's own state. The agent overwrites any edit.", {
    mode: text("The agent's mode: report or enforce."),
    version: text("The agent's version."),
    sources: z.array(z.string()).describe('The schedulers that the agent checks.'),
    nodeId: text("The node's ID in Nomad.").optional(),
    heartbeat: time('When the agent last wrote this report.'),
    heartbeatSeconds: whole('The seconds between writes while nothing changes.'),
    lastGoodPass: time('When the last successful pass ended, as of the last heartbeat.').optional(),
    blind: list('Why the agent cannot check for leaks. Empty when it can.', {
      source: text('The scheduler that the agent cannot check.'),
      reason: text('The cause, as one CamelCase word.'),
      message: text('The cause, and what to do about it.'),
    }),
    brake: flag('Whether leaks are held because the scheduler suddenly forgot most workloads here.'),
    paused: flag('Whether a pause is in effect, set on this object or on the node.'),
    fleet: group("The fleet's pause and brake, as this agent last read them.", {
      pause: fleetSwitch('pause'),
      brake: fleetSwitch('brake'),
    }).optional(),
    counts: group('The counts from the last successful pass.', {
      leaks: whole('The leaks that have not been removed yet.'),
      held: whole('The leaks in the phase Held.'),
      resources: whole('The resources that the leaks still have.'),
      findings: whole('The problems that are reported, but not removed.'),
      unlisted: whole('Leaks and findings that have no object, because of --max-objects or the size of a report.'),
      forgotten: whole(
        'The running owners that count for the fleet brake, because they recently turned Forgotten.',
      ).optional(),
    }),
    ledger,
    observedGeneration,
    conditions: conditions(
      'Ready is false while the agent cannot check, or has stopped. Stale is true when it crashes or stops reporting.',
    ),
  }),
});

export const fleetControl = group('The pause and the brake of the whole fleet. Only the object named default counts.', {
  spec: group('What every agent obeys. Deleting the object ends neither the pause nor the brake.', {
    paused: flag('Set to true to stop all removals on every node, and to false to resume.').optional(),
    braked: flag(
      'While true, every running leak is held. The controller sets it, and an operator sets it to false.',
    ).optional(),
    pause: group('The last change of paused that allocgc made.', origin).optional(),
    brake: group('The last change of braked that allocgc made.', origin).optional(),
  }),
});

interface Named<Kind extends string> {
  readonly apiVersion: typeof API_VERSION;
  readonly kind: Kind;
  readonly metadata: { readonly name: string; readonly labels?: Readonly<Record<string, string>> };
}

export type Condition = z.infer<typeof condition>;
/** The one object behind `-o json`, `/leaks` and the CRD. */
export type Leak = Named<'Leak'> & z.infer<typeof leak>;
export type NodeReport = Named<'NodeReport'> & z.infer<typeof nodeReport>;
export type FleetControlObject = Named<'FleetControl'> & z.infer<typeof fleetControl>;
