export type Items = Readonly<Record<string, string>>;

/** Nomad's limit on a variable's keys and values together. */
export const MAX_BYTES = 64 * 1024;

export interface Listed {
  readonly path: string;
  /** Grows with each write, and when a lock is taken or ends. */
  readonly index: number;
  /** By the server's clock. */
  readonly modifiedAt: number;
}

export interface Variable extends Listed {
  readonly items: Items;
}

/** Makes a read wait until the index is past `after`, or for about `seconds`. */
export interface Wait {
  readonly after: number;
  readonly seconds: number;
}

export interface Lock {
  readonly id: string;
  readonly ttlMs: number;
}

export interface Write {
  readonly path: string;
  readonly items: Items;
  /** The index that the variable must still have; 0 if it must not exist. */
  readonly cas?: number;
  /**
   * It is a conflict to write a locked variable without its lock. A write cannot name a TTL or a delay, and sets both to
   * Nomad's default of 15 s.
   */
  readonly lock?: Lock;
}

/**
 * The calls to Nomad's Variables API that the fleet needs, in one namespace.
 *
 * Every read is consistent, unless it allows a `stale` answer from any server. A call throws Refused when the server
 * answered and did not do it. A write is never sent twice.
 */
export interface Variables {
  read(
    of: { readonly path: string; readonly wait?: Wait },
    signal?: AbortSignal,
  ): Promise<{ index: number; variable?: Variable }>;
  /** It silently leaves out what the token may not list. Its index is that of all variables. */
  list(
    of: { readonly prefix: string; readonly wait?: Wait; readonly stale?: boolean },
    signal?: AbortSignal,
  ): Promise<{ index: number; listed: Listed[] }>;
  write(write: Write, signal?: AbortSignal): Promise<Listed>;
  delete(of: { readonly path: string; readonly cas: number }, signal?: AbortSignal): Promise<unknown>;
  /**
   * Takes the lock, and replaces the items. It is a conflict while the variable is locked, also by this caller.
   * Without a renewal, the server ends the lock after twice its TTL and a short delay.
   */
  acquire(
    of: { readonly path: string; readonly items: Items; readonly ttlMs: number },
    signal?: AbortSignal,
  ): Promise<Lock>;
  /** It is a conflict, or not found, once the lock has ended. During the delay before that, it is a server's error. */
  renew(of: { readonly path: string; readonly lock: Lock }, signal?: AbortSignal): Promise<unknown>;
  /** Keeps the items. */
  release(of: { readonly path: string; readonly lock: Lock }, signal?: AbortSignal): Promise<unknown>;
  hasNode(id: string, signal?: AbortSignal): Promise<boolean>;
  /** The name of the caller's token. Undefined while ACLs are off. */
  whoAmI(nothing?: undefined, signal?: AbortSignal): Promise<string | undefined>;
}
