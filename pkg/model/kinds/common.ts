import type { Step } from '../step.ts';
import type { Use } from '../use.ts';

export interface Port {
  readonly port: number;
  /** Absent: every protocol. */
  readonly protocol?: string;
  /** Absent: every address of the host. */
  readonly address?: string;
}

/** A resource as reports, the ledger and the audit log name it. */
export interface ResourceRef {
  readonly kind: string;
  /** Exact, and unique within the kind. */
  readonly id: string;
  readonly detail: string;
}

/** One member of the union `Resource`, with the steps that can remove it. */
export interface OfKind<K extends string, S extends Exclude<Step, 'stop'>> extends ResourceRef {
  readonly kind: K;
  readonly step: S;
}

/** For the kinds that safety rule 3 is about. */
export interface Shared {
  readonly uses?: readonly Use[];
  /** It stays while anyone else uses one of these. */
  readonly vetoedBy?: readonly Use[];
}
