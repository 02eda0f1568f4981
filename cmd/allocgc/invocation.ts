import { hostname } from 'node:os';
import type { Config } from '../../pkg/config/settings.ts';
import type { Policy } from '../../pkg/plan/types.ts';
import { AGENT_MAX_BACKOFF_MS } from '../../pkg/reconcile/loop.ts';
import type { StepHook } from '../../pkg/reconcile/teardown.ts';
import { printable } from '../../pkg/report/text.ts';

/** What the command line hands to a command. */
export interface Invocation {
  readonly config: Config;
  readonly owners: readonly string[];
  readonly dryRun: boolean;
  /** It is about the controller's ledger, not this node's. */
  readonly forController: boolean;
  readonly version: string;
  readonly hook?: StepHook;
}

/** In lower case, as the kubelet has it. */
export const nodeName = (config: Config): string => config.nodeName ?? hostname().toLowerCase();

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
export function tell(lines: readonly string[]): void {
  for (const line of lines) process.stderr.write(`${printable(line)}\n`);
}
