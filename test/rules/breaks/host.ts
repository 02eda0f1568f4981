import { type Break } from '../break.ts';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 7, what: 'symbolic links are followed', file: 'pkg/host/files.ts', tests: 'collector/ipam',
    from: ' | constants.O_NOFOLLOW', to: '' },
  { rule: 7, what: 'deletion follows a link that has taken a directory\'s place', file: 'pkg/host/remove-tree.ts', tests: 'host/remove-tree',
    from: ' | constants.O_NOFOLLOW', to: '' },
  { rule: 8, what: 'a PID alone identifies a process', file: 'pkg/host/processes.ts', tests: 'host/processes',
    from: 'if (isSameProcess(identity))', to: '' },
  { rule: 8, what: "an operator's rule counts as the plugin's", file: 'pkg/collector/iptables/rule-sets.ts', tests: 'collector/iptables',
    from: 'targetOf(rule) === chain &&', to: '' },
];
