import { type Break, kubernetes } from '../break.ts';

const [LEFTOVERS, FILES] = ['source/kubernetes/leftovers', 'collector/kubelet-files'];

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: 'a step follows an answer from the watch cache', file: 'pkg/reconcile/source-pass.ts', tests: 'source/kubernetes/source', simulated: 'kubernetes',
    from: 'const { result, evidence } = await observeAndPlan(parts);', to: 'const { result, evidence } = await observeAndPlan(parts, { mayUseCache: true });' },
  { rule: 1, what: 'the watch cache begins and ends a wait', file: 'pkg/reconcile/ask-server.ts', tests: 'source/kubernetes/source',
    from: 'first.isCached && !hasSameLeaks(', to: 'false && !hasSameLeaks(' },
  { rule: 7, what: "a pod's directory goes with a user's file", file: kubernetes('directories'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: ' || contents.others.length > 0', to: '' },
  { rule: 7, what: "a pod's directory goes above a mount", file: kubernetes('directories'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: 'contents.hasMount || ', to: '' },
  { rule: 7, what: "any file in a pod's directory is unlinked", file: 'pkg/host/remove-tree.ts', tests: FILES,
    from: '(only?.has(below) ?? true)', to: 'true' },
  { rule: 7, what: 'a file with data in place of a block device is unlinked', file: 'pkg/collector/csi/block-map.ts', tests: FILES,
    from: 'stat?.isFile() && stat.size > 0', to: 'false' },
  { rule: 3, what: 'a block device that the host uses is unmapped', file: kubernetes('occupants'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: ', ...new Set(stacked)]', to: ']' },
  { rule: 8, what: 'a slice with a process is stopped', file: 'pkg/collector/cgroup/cgroup.ts', tests: FILES,
    from: 'treeAt(host.at(id)).some(hasProcess)', to: 'false' },
  { rule: 12, what: 'the shim of a starting sandbox is a leak', file: kubernetes('shims'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: 'ageOf(process, kubelet) <= startDeadlineMs(kubelet)', to: 'false' },
  { rule: 4, what: 'a shim with a child is idle', file: kubernetes('shims'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: 'if (running.length === 0)', to: 'if (true)' },
  { rule: 2, what: "another tool's shim is a leak", file: kubernetes('shims'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: 'if (shim.isForeign())', to: 'if (false)' },
  { rule: 4, what: "a sandbox's namespace is a leak when no process is in it", file: kubernetes('namespaces'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: 'if (inUse?.has(name))', to: 'if (false)' },
  { rule: 3, what: 'a namespace that a process holds open is a leak', file: kubernetes('namespaces'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: '...judged, occupants, verdict', to: '...judged, verdict' },
  { rule: 12, what: 'a namespace does not get the time of one start', file: kubernetes('namespaces'), tests: LEFTOVERS, simulated: 'kubernetes',
    from: 'isOld ? undefined : startDeadlineMs(kubelet)', to: 'undefined' },
  { rule: 8, what: "a pod's namespace of CRI-O is taken for an allocation's", file: 'pkg/source/nomad/containers.ts', tests: LEFTOVERS,
    from: ' && !ofCrio', to: '' },
];
