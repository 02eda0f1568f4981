import { type Break } from '../break.ts';

const docker = (name: string) => `pkg/collector/docker/${name}.ts`;
const tests = 'collector/docker/activation';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 4, what: 'a stopped Docker is started through its socket', file: docker('client'), tests,
    from: 'if (wouldStart(path))', to: 'if (false)' },
  { rule: 4, what: 'a stopped Docker is taken to have its socket still', file: docker('activation'), tests,
    from: 'known.served && targetOf(known.served) === known.socket', to: 'known.served' },
  { rule: 8, what: 'a CNI cache file that is not understood is taken by its name', file: 'pkg/collector/cni-cache/cni-cache.ts',
    tests: 'collector/cni-cache', from: 'beginsAsCache(text) ?', to: 'true ?' },
];
