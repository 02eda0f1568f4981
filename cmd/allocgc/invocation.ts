import { hostname } from 'node:os';
import type { Config } from '../../pkg/config/settings.ts';
import type { Store } from '../../pkg/fleet/store.ts';
import type { Clock } from '../../pkg/model/clock.ts';
import type { Policy } from '../../pkg/plan/types.ts';
import { AGENT_MAX_BACKOFF_MS } from '../../pkg/reconcile/loop.ts';
import type { StepHook } from '../../pkg/reconcile/teardown.ts';
import { stderr } from '../../pkg/host/streams.ts';
import { printable } from '../../pkg/model/text.ts';
import { asCalled } from './name.ts';

/** The options that are not settings, as typed. */
export type Options = Readonly<
  Partial<
    Record<'dryRun' | 'watch' | 'fleet' | 'force' | 'commands', boolean> & { printPolicy: true | string } & Record<
        'port' | 'ip' | 'pid' | 'phase' | 'reason' | 'kind' | 'namespace' | 'since' | 'node' | 'context',
        string
      >
  >
>;

/** What the command line hands to a command. */
export interface Invocation {
  readonly config: Config;
  readonly owners: readonly string[];
  readonly options: Options;
  /** The settings that were given as flags, for a command that is suggested next. */
  readonly flags: readonly string[];
  /** The command works on the controller's ledger instead of this node's. */
  readonly forController: boolean;
  readonly version: string;
  readonly hook?: StepHook;
}

/** What a command works on with `--fleet`, in place of this host and its ledger. */
export interface Fleet {
  readonly store: Store;
  readonly clock: Clock;
}

/** In lower case, as the kubelet has it. */
export const nodeName = (config: Config): string => config.nodeName ?? hostname().toLowerCase();

/** The node that a command's leaks name. */
export const nodeOf = ({ config, forController }: Invocation): string =>
  forController ? config.leaseName : nodeName(config);

export const policyOf = (config: Config): Policy => ({
  mode: config.mode,
  graceMs: config.grace,
  collect: config.collect,
  exempt: {
    namespaces: config.exemptNamespaces ?? [],
    jobs: config.exemptJobs ?? [],
    labels: config.exemptLabels ?? [],
  },
  maxBackoffMs: AGENT_MAX_BACKOFF_MS,
  keepCollectedMs: config.keepCollected,
});

/** Tells the operator something that is not a result. */
export function printRemarks(lines: readonly string[]): void {
  for (const line of lines) stderr.write(`${printable(asCalled(line))}\n`);
}
