import { ok } from '../../model/check.ts';
import { isUuid } from '../../model/owner.ts';
import type { Source } from '../../model/source.ts';
import { Blind } from '../../model/verdict.ts';
import { NomadApi, type Transport } from './api.ts';
import { attribute, NOMAD, type NomadOptions, type NomadOwner, type NomadReaders } from './attribute.ts';
import { identifyCluster } from './cluster.ts';
import { signingKeys } from './identity.ts';
import { AllocationJudge } from './judge.ts';
import { readableMemos } from './memo.ts';
import { examineToken } from './policy.ts';
import { jobNames } from './record.ts';

export function nomadSource(
  readers: NomadReaders,
  transport: Transport,
  options: NomadOptions = {},
): Source<NomadOwner> {
  return {
    name: NOMAD,
    isId: isUuid,
    jobNames,
    needs: Object.values(readers),
    attribute: (host, memos) => attribute(host, readers, readableMemos(memos), options),
    examine: async (host, signal) => [
      ...host
        .of(readers.client)
        .map(({ dataDir, nodeId, agent }) =>
          ok('nomad client', `node ${nodeId.slice(0, 8)} in ${dataDir}, ${agent ? 'running' : 'not running'}`),
        ),
      ...(await examineToken(transport, signal)),
    ],
    async judge(owners, context) {
      const [client] = context.host.of(readers.client);
      if (!client) throw new Blind('NoNodeId', 'the Nomad client has no node ID');
      const api = new NomadApi(transport, context.signal);
      const [region, thisNode, listed, keys] = await Promise.all([
        api.region(),
        api.node(client.nodeId),
        api.allocationsOn(client.nodeId),
        signingKeys(transport, context.signal),
      ]);
      const cluster = identifyCluster(context.history, client, thisNode, keys);
      return new AllocationJudge(api, context, owners, { client, region, cluster, thisNode, listed, readers }).judge();
    },
  };
}
