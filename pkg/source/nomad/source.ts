import { ok } from '../../model/check.ts';
import { isUuid } from '../../model/owner.ts';
import type { Source } from '../../model/source.ts';
import type { Transport } from './api.ts';
import { attribute, NOMAD, type NomadOptions, type NomadOwner, type NomadReaders } from './attribute.ts';
import { judge } from './judge.ts';
import { readableMemos } from './memo.ts';
import { podmanChecks } from './podman.ts';
import { examineToken } from './policy.ts';
import { QuietNode } from './quiet-node.ts';
import { jobNames } from './record.ts';

export function nomadSource(
  readers: NomadReaders,
  transport: Transport,
  options: NomadOptions = {},
): Source<NomadOwner> {
  let quiet: QuietNode | undefined;
  return {
    name: NOMAD,
    isId: isUuid,
    jobNames,
    needs: Object.values(readers),
    node: readers.client,
    attribute: (host, memos) => attribute(host, readers, readableMemos(memos), options),
    examine: async (host, signal) => [
      ...host
        .of(readers.client)
        .map(({ stateDir = 'a temporary directory', nodeId, agent }) =>
          ok('nomad client', `node ${nodeId.slice(0, 8)} in ${stateDir}, ${agent ? 'running' : 'not running'}`),
        ),
      ...host.of(readers.podmanCoverage).flatMap(podmanChecks),
      ...(await examineToken(transport, signal)),
    ],
    judge: (owners, context) => judge(owners, context, { readers, transport, quiet }),
    watch: (watching) => void (quiet = new QuietNode(transport, watching)),
  };
}
