import { ok } from '../../model/check.ts';
import { isUuid } from '../../model/owner.ts';
import type { Source } from '../../model/source.ts';
import { Blind } from '../../model/verdict.ts';
import { NomadApi, type Transport } from './api.ts';
import { attribute, NOMAD, type NomadHolding, type NomadOptions, type NomadReaders } from './attribute.ts';
import { identifyCluster } from './cluster.ts';
import { Hearing } from './hearing.ts';
import { signingKeys } from './identity.ts';
import { readableMemos } from './memo.ts';
import { examineToken } from './policy.ts';

export function nomadSource(
  readers: NomadReaders,
  transport: Transport,
  options: NomadOptions = {},
): Source<NomadHolding> {
  return {
    name: NOMAD,
    isId: isUuid,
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
    async judge(holdings, inquiry) {
      const [client] = inquiry.host.of(readers.client);
      if (!client) throw new Blind('NoNodeId', 'the Nomad client has no node ID');
      const api = new NomadApi(transport, inquiry.signal);
      const [region, thisNode, listed, keys] = await Promise.all([
        api.region(),
        api.node(client.nodeId),
        api.allocationsOn(client.nodeId),
        signingKeys(transport, inquiry.signal),
      ]);
      const cluster = identifyCluster(inquiry.history, client, thisNode, keys);
      return new Hearing(api, inquiry, holdings, { client, region, cluster, thisNode, listed, readers }).judge();
    },
  };
}
