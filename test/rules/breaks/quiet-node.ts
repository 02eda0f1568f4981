import { type Break, nomad } from '../break.ts';

const tests = 'source/nomad/quiet-node';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: "Nomad's earlier answers judge a leak", file: nomad('quiet-node'), tests,
    from: 'judged.some((one) => isAtStake(one, collect))', to: 'false' },
  { rule: 1, what: "Nomad's earlier answers outlast a restored snapshot", file: nomad('quiet-node'), tests, simulated: 'nomad',
    from: 'index < kept.index || ', to: '' },
  { rule: 1, what: "Nomad's earlier answers outlast the client's restart", file: nomad('quiet-node'), tests,
    from: 'client.agent !== this.#client.process) return false', to: 'false) return false' },
  { rule: 1, what: "Nomad's earlier answers are used before the client has restored its allocations", file: nomad('quiet-node'), tests,
    from: 'now - this.#client.seenAt > RESTORE_MS', to: 'true' },
  { rule: 1, what: "Nomad's earlier answers outlast a change on the host", file: nomad('quiet-node'), tests,
    from: 'wasRun.get(one.owner.id) !== isRunByClient(one)', to: 'false' },
  { rule: 11, what: "Nomad's earlier answers outlast a change of keys", file: nomad('quiet-node'), tests,
    from: 'keys.join() !== kept.answers.keys.join()', to: 'false' },
];
