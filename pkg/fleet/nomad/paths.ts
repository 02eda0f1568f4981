// Where the fleet's state lies. An ACL policy cannot tie an agent to its own node's path, so each kind of writer has a
// prefix of its own.
export const ROOT = 'allocgc/';

export const PATHS = {
  /** Followed by a node's ID, or a controller's lease name. Agents write here. */
  reports: `${ROOT}reports/`,
  /** Followed by the same key. Only operators write here. */
  commands: `${ROOT}commands/`,
  /** The fleet's pause and brake. Operators and the controller write it. */
  control: `${ROOT}control`,
  /** Followed by a lease name: the lock, with the ledger in it. */
  leaders: `${ROOT}leaders/`,
  /**
   * Nomad wakes a query for a missing variable whenever one changes under the nearest path that exists, letter by letter.
   * This one never changes, and begins as `commands` and `control` do. Without it, each report could wake every agent.
   */
  created: `${ROOT}created`,
} as const;
