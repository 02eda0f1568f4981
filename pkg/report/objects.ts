// The two kinds of object. The CRDs and their reference are generated from these schemas.
import { z } from 'zod';
import { PHASES } from '../model/ledger.ts';

export const GROUP = 'allocgc.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;
export const LABELS = { node: `${GROUP}/node`, source: `${GROUP}/source`, phase: `${GROUP}/phase` };

const text = (description: string): z.ZodString => z.string().describe(description);
const time = (description: string): z.ZodString => z.string().meta({ description, format: 'date-time' });
const flag = (description: string): z.ZodBoolean => z.boolean().describe(description);
const whole = (description: string): z.ZodInt => z.int().describe(description);
const FIXED = { 'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'cannot be changed' }] };

const condition = z.object({
  type: text('What is or is not so.'),
  status: z.enum(['True', 'False']).describe('Whether it is so.'),
  reason: text('Why, in one word.'),
  message: text('Why, in a sentence.'),
  lastTransitionTime: time('Since when.'),
});

const conditions = (description: string): z.ZodArray<typeof condition> =>
  z.array(condition).meta({ description, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });

const observedGeneration = whole('The generation whose spec the ledger has taken in.').optional();

const ledger = text("On the controller's objects only: their share of its ledger, for the next leader.").optional();

export const leak = z
  .object({
    spec: z
      .object({
        node: text("The node whose agent reports it, or the name of the controller's Lease.").meta(FIXED),
        owner: z
          .object({
            source: text('The scheduler: nomad, swarm or kubernetes.'),
            id: text('Its full ID.'),
            name: text('Its name, where that is known.').optional(),
            namespace: text('Its namespace in that scheduler, where that is known.').optional(),
          })
          .meta({ description: 'The allocation, task or pod that left the resources behind.', ...FIXED }),
        approved: flag(
          'Set it to collect the leak now, in any mode. It covers the verdict and the holds on show, and lapses when they change.',
        ).optional(),
        hold: flag(
          'Set it to keep the leak, whatever else is said; set it to false to release it. Deleting the object releases nothing.',
        ).optional(),
      })
      .describe("Whose leak it is, and an operator's say."),
    status: z
      .object({
        phase: z.enum(PHASES).describe('Where it stands. Reported is a finding, which is never removed unasked.'),
        reason: text('The verdict, or the finding.'),
        message: text('What is wrong, and what the agent waits for.'),
        firstSeen: time('When it was first seen.'),
        resources: z
          .array(
            z.object({
              kind: text('As --collect names it.'),
              id: text('Exact, and unique within the kind.'),
              detail: text('What it is, for people.'),
            }),
          )
          .describe('What it still has, or once Collected, what was removed. A cluster holds the first 100.'),
        approved: flag('Whether an approval is in force.'),
        hold: flag("Whether an operator's hold is in force, from this object or from the node."),
        releases: z.array(z.string()).describe('The reasons to hold it that an approval would release.'),
        brief: z
          .object({
            id: text("The owner's short ID.").optional(),
            workload: text('Its namespace and name, where they are known.').optional(),
            owner: text('Its name, or else its short ID.'),
            resources: text('Its resources, by kind.'),
          })
          .describe('The columns of a table.'),
        ledger,
        observedGeneration,
        conditions: conditions('Confirmed, Held and Collected.'),
      })
      .describe("The agent's ledger, mirrored. An edit here is undone."),
  })
  .describe('An owner that is no longer wanted, with the resources that it still has. Deleting it removes nothing.');

export const nodeReport = z
  .object({
    spec: z
      .object({
        node: text("The node that the agent runs on, or the name of the controller's Lease.").meta(FIXED),
        paused: flag(
          'Set it to remove nothing on this node; set it to false to resume. Deleting the object resumes nothing.',
        ).optional(),
      })
      .describe("Whose report it is, and an operator's say."),
    status: z
      .object({
        mode: text('report or enforce.'),
        version: text("The agent's version."),
        sources: z.array(z.string()).describe('The schedulers that it asks.'),
        heartbeat: time('When the agent last wrote this report.'),
        heartbeatSeconds: whole('How often it does so while nothing changes.'),
        lastGoodPass: time('When the last pass that was not blind ended, as of the heartbeat.').optional(),
        blind: z
          .array(
            z.object({
              source: text('The scheduler that cannot be seen.'),
              reason: text('Why, in one word.'),
              message: text('Why, and what to do.'),
            }),
          )
          .describe('Why passes are blind. Empty when they are not.'),
        brake: flag('Whether the brake holds a leak.'),
        paused: flag('Whether a pause is in force, from this object or from the node.'),
        counts: z
          .object({
            leaks: whole('Leaks that are not yet collected.'),
            held: whole('Those of them that are Held.'),
            resources: whole('The resources that they have.'),
            findings: whole('Things that are reported and left alone.'),
            unlisted: whole('Leaks and findings that have no object, because of --max-objects.'),
          })
          .describe('A blind pass keeps the last counts.'),
        ledger,
        observedGeneration,
        conditions: conditions('Ready, which is false while passes are blind; and Stale, once the agent is silent.'),
      })
      .describe("The agent's own state. An edit here is undone."),
  })
  .describe('The state of one agent.');

interface Named<Kind extends string> {
  readonly apiVersion: typeof API_VERSION;
  readonly kind: Kind;
  readonly metadata: { readonly name: string; readonly labels?: Readonly<Record<string, string>> };
}

export type Condition = z.infer<typeof condition>;
/** The one object behind `-o json`, `/leaks` and the CRD. */
export type Leak = Named<'Leak'> & z.infer<typeof leak>;
export type NodeReport = Named<'NodeReport'> & z.infer<typeof nodeReport>;
