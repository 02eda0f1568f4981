// The collectors of what Nomad's servers keep for an allocation.
import { z } from 'zod';
import { eachOf } from '../../collector/batch.ts';
import type { Collector } from '../../model/collector.ts';
import type { Registration, VolumeClaim } from '../../model/kinds/records.ts';
import { Blind } from '../../model/verdict.ts';
import type { Reply } from '../../source/replies.ts';
import { NomadApi, refusal, type Transport } from '../../source/nomad/api.ts';
import { RIGHT_TO_DEREGISTER } from '../../source/nomad/policy.ts';
import { list } from '../../source/nomad/schema.ts';

/** The controller's own access, which may also write. */
export interface Servers extends Transport {
  delete(path: string, signal: AbortSignal): Promise<Reply>;
}

export interface RecordCollector<R extends Registration | VolumeClaim> extends Collector<R> {
  /** Throws unless the token can see this namespace's records. A listing of all namespaces would silently omit them. */
  requireReadable(namespace: string, api: NomadApi): Promise<unknown>;
}

const inPath = encodeURIComponent;
const names = list(z.object({ Namespace: z.string(), Services: list(z.object({ ServiceName: z.string() })) }));
const instances = list(
  z.object({
    ID: z.string(),
    AllocID: z.string(),
    NodeID: z.string().min(1),
    JobID: z.string(),
    Address: z.string(),
    Port: z.number(),
    ModifyIndex: z.number(),
  }),
);

export function serviceCollector(servers: Servers): RecordCollector<Registration> {
  const listNames = async (namespace: string, api: NomadApi): Promise<z.infer<typeof names>> =>
    (await api.read(names, `/v1/services?namespace=${inPath(namespace)}`, 'the services', 'read-job')).value;

  return {
    name: 'service registrations',
    kinds: ['service'],
    requireReadable: listNames,
    async list({ signal }) {
      const api = new NomadApi(servers, signal);
      const all = (await listNames('*', api)).flatMap(({ Namespace, Services }) =>
        Services.map(({ ServiceName }) => ({ namespace: Namespace, service: ServiceName })),
      );
      const lists = eachOf(all, signal, async ({ namespace, service }): Promise<Registration[]> => {
        const path = `/v1/service/${inPath(service)}?namespace=${inPath(namespace)}`;
        return (await api.read(instances, path, `service ${service}`, 'read-job')).value.map((one) => ({
          kind: 'service',
          id: one.ID,
          detail: `${service} at ${one.Address}:${one.Port}`,
          step: 'deregister',
          allocation: one.AllocID,
          namespace,
          service,
          job: one.JobID,
          node: one.NodeID,
          modifyIndex: one.ModifyIndex,
        }));
      });
      return (await Promise.all(lists)).flat();
    },
    remove: (batch, { signal }) =>
      eachOf(batch, signal, async ({ id, service, namespace }) => {
        const path = `/v1/service/${inPath(service)}/${inPath(id)}?namespace=${inPath(namespace)}`;
        const reply = await servers.delete(path, signal);
        if (reply.status === 200 || reply.body.includes('service registration not found')) return;
        throw refusal(reply, `delete a registration of ${service}`, RIGHT_TO_DEREGISTER, servers);
      }),
  };
}

const volumes = list(
  z.object({ ID: z.string(), Namespace: z.string(), CurrentReaders: z.number(), CurrentWriters: z.number() }),
);
const holders = z.record(z.string(), z.unknown()).nullish();
const claims = z.object({ ReadAllocs: holders, WriteAllocs: holders });

export function claimCollector(servers: Servers): RecordCollector<VolumeClaim> {
  const listVolumes = async (namespace: string, api: NomadApi): Promise<z.infer<typeof volumes>> =>
    (await api.read(volumes, `/v1/volumes?type=csi&namespace=${inPath(namespace)}`, 'the volumes', 'csi-list-volume'))
      .value;

  const claimsOn = async (volume: string, namespace: string, api: NomadApi): Promise<VolumeClaim[]> => {
    const path = `/v1/volume/csi/${inPath(volume)}?namespace=${inPath(namespace)}`;
    const { ReadAllocs, WriteAllocs } = (await api.read(claims, path, `volume ${volume}`, 'csi-read-volume')).value;
    return Object.keys({ ...ReadAllocs, ...WriteAllocs }).map((allocation) => ({
      kind: 'csi-claim',
      id: `${allocation}/${volume}`,
      detail: `${allocation in (WriteAllocs ?? {}) ? 'write' : 'read'} claim on volume ${volume}`,
      step: 'detach',
      allocation,
      namespace,
      volume,
    }));
  };

  return {
    name: 'CSI claims',
    kinds: ['csi-claim'],
    async requireReadable(namespace, api) {
      const [one] = await listVolumes(namespace, api);
      if (one) await claimsOn(one.ID, namespace, api);
    },
    async list(context) {
      const { signal } = context;
      const api = new NomadApi(servers, signal);
      try {
        const claimed = (await listVolumes('*', api)).filter((one) => one.CurrentReaders + one.CurrentWriters > 0);
        return (await Promise.all(eachOf(claimed, signal, ({ ID, Namespace }) => claimsOn(ID, Namespace, api)))).flat();
      } catch (error) {
        if (!(error instanceof Blind && error.reason === 'Forbidden')) throw error;
        // A token for services alone is enough for those. A claim that was a suspect turns Unknown.
        context.note(`CSI claims are not watched: ${error.message}`);
        return [];
      }
    },
    remove: (batch, { signal }) =>
      eachOf(batch, signal, async ({ volume, namespace, node }) => {
        if (!node) throw new Error(`the node that claims volume ${volume} is not known`);
        const path = `/v1/volume/csi/${inPath(volume)}/detach?node=${inPath(node)}&namespace=${inPath(namespace)}`;
        const reply = await servers.delete(path, signal);
        // The call names no allocation, and the leader looks one up all the same. Each forwarding adds the prefix.
        if (/^(rpc error: )*Unknown allocation$/.test(reply.body.trim())) {
          throw new Error(`Nomad refused to detach volume ${volume}, as expected. The token is not the cause.`);
        }
        if (reply.status === 200) return;
        throw refusal(reply, `detach volume ${volume}`, 'csi-mount-volume and plugin read', servers);
      }),
  };
}
