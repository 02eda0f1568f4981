import { type Break, nomad, plan } from '../break.ts';

const SERVICES = 'source/nomad/services';
const COLLECTOR = 'pkg/collector/consul/consul.ts';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 2, what: "a Consul service's name is proof enough", file: nomad('verdict'), tests: SERVICES,
    from: 'if (isAgentService(resource)) return memo.proof === undefined;', to: '' },
  { rule: 2, what: "another cluster's Consul service is not reported", file: nomad('verdict'), tests: SERVICES,
    from: ' || hasOnlyServices', to: '' },
  { rule: 4, what: "a Consul list that a token cannot read is taken for empty", file: COLLECTOR, tests: SERVICES,
    from: 'all.length === 0 && ', to: 'false && ' },
  { rule: 4, what: 'the proof of ownership is forgotten while Consul is down', file: plan('unseen'), tests: SERVICES,
    from: 'if (!unseen || blind) continue;', to: 'continue;' },
  { rule: 4, what: 'a Consul service that cannot be seen counts as collected', file: plan('unseen'), tests: SERVICES,
    from: ' || hidden.length === 0', to: ' || true' },
  { rule: 4, what: 'a Consul that is down blinds every kind', file: 'pkg/model/source.ts', tests: SERVICES,
    from: '(daemonOf(reader) ? undefined : failures.get(reader))', to: 'failures.get(reader)' },
  { rule: 5, what: 'the shutdown delay counts while Consul still routes', file: plan('progress'), tests: SERVICES,
    from: 'beginsDraining ? nowMs : progress.startedAt', to: 'progress.startedAt' },
  { rule: 9, what: 'a hold after the Consul services have gone uses up the shutdown delay', file: plan('decide'), tests: SERVICES,
    from: '!running && progress?.removed.length', to: 'progress?.removed.length' },
  { rule: 8, what: "a Consul service is attributed by a part of its ID", file: 'pkg/collector/consul/ids.ts', tests: 'collector/consul',
    from: '`^_nomad-task-(${UUID})-`', to: '`_nomad-task-(${UUID})`' },
];
