/** A request to a task's own server. */
export interface HookRequest {
  readonly isTls: boolean;
  readonly port: number;
  readonly path: string;
  readonly headers: readonly { readonly name: string; readonly value: string }[];
  /** The address that the workload asks for, if it names one. */
  readonly host?: string;
  /** The addresses that its network namespace holds now. The request goes to no other. */
  readonly held: readonly string[];
}

/** What the runtime does for a hook. It may hold secrets, so it is never stored, logged or shown. */
export type HookAction =
  { readonly is: 'command'; readonly command: readonly string[] } | ({ readonly is: 'request' } & HookRequest);

/** What a task asks for before its stop signal. */
export interface Hook {
  /** What it is called in the audit log and in messages, such as `preStop exec hook`. */
  readonly name: string;
  readonly does:
    HookAction | { readonly is: 'wait'; readonly ms: number } | { readonly is: 'fail'; readonly why: string };
}

export interface StartedHook {
  /** Never rejects. Gives the reason if the hook failed, in words that quote nothing of it. */
  readonly ended: Promise<string | undefined>;
}

export interface HookEnd {
  readonly tookMs: number;
  readonly failure?: string;
}
