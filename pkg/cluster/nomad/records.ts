// The collectors of what Nomad's servers keep for an allocation.
import { z } from 'zod';
import { eachOf } from '../../collector/batch.ts';
import type { Collector } from '../../model/collector.ts';
import type { Registration, VolumeClaim } from '../../model/kinds/records.ts';
import { Blind } from '../../model/verdict.ts';
import type { Reply } from '../../source/replies.ts';
import { NomadApi, refusal } from '../../source/nomad/api.ts';
import { RIGHT_TO_DEREGISTER } from '../../source/nomad/policy.ts';
import { list } from '../../source/nomad/schema.ts';
import type { Names } from './kept-records.ts';
import type { Access, Lists } from './lists.ts';

/** The controller's own access, which may also write. */
export interface Servers extends Access {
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

export function serviceCollector(servers: Servers, lists: Lists): RecordCollector<Registration> {
  const registrationsOf = async (service: string, namespace: string, api: NomadApi): Promise<Registration[]> => {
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
  };

  const listNames = async (namespace: string, api: NomadApi): Promise<Names<Registration>> => {
    const path = `/v1/services?namespace=${inPath(namespace)}`;
    const { value, index } = await api.read(names, path, 'the services', 'read-job');
    const readers = value.flatMap(({ Namespace, Services }) =>
      Services.map(
        ({ ServiceName }) =>
          [`${Namespace}/${ServiceName}`, () => registrationsOf(ServiceName, Namespace, api)] as const,
      ),
    );
    return { index, readers: new Map(readers) };
  };

  return {
    name: 'service registrations',
    kinds: ['service'],
    requireReadable: listNames,
    list: (context) => lists.records('services', context, () => listNames('*', new NomadApi(servers, context.signal))),
    remove: (batch, removal) =>
      eachOf(batch, removal.signal, async (registration) => {
        lists.requireCounted(registration, removal);
        const { id, service, namespace } = registration;
        const path = `/v1/service/${inPath(service)}/${inPath(id)}?namespace=${inPath(namespace)}`;
        const reply = await servers.delete(path, removal.signal);
        if (reply.status === 200 || reply.body.includes('service registration not found')) return;
        throw refusal(reply, `delete a registration of ${service}`, RIGHT_TO_DEREGISTER, servers);
      }),
  };
}

const volumes = list(
  z.object({
    ID: z.string(),
    Namespace: z.string(),
    CurrentReaders: z.number(),
    CurrentWriters: z.number(),
    ModifyIndex: z.number().optional(),
  }),
);
const holders = z.record(z.string(), z.unknown()).nullish();
const claims = z.object({ ReadAllocs: holders, WriteAllocs: holders });

export function claimCollector(servers: Servers, lists: Lists): RecordCollector<VolumeClaim> {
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

  const listVolumes = (namespace: string, api: NomadApi): Promise<{ value: z.infer<typeof volumes>; index: number }> =>
    api.read(volumes, `/v1/volumes?type=csi&namespace=${inPath(namespace)}`, 'the volumes', 'csi-list-volume');

  /** A volume that has changed counts as a new name, so it is read at once. */
  const listClaimed = async (api: NomadApi): Promise<Names<VolumeClaim>> => {
    const { value, index } = await listVolumes('*', api);
    const readers = value
      .filter((one) => one.CurrentReaders + one.CurrentWriters > 0)
      .map((one) => [JSON.stringify(one), () => claimsOn(one.ID, one.Namespace, api)] as const);
    return { index, readers: new Map(readers) };
  };

  return {
    name: 'CSI claims',
    kinds: ['csi-claim'],
    async requireReadable(namespace, api) {
      const [one] = (await listVolumes(namespace, api)).value;
      if (one) await claimsOn(one.ID, namespace, api);
    },
    async list(context) {
      try {
        return await lists.records('claims', context, () => listClaimed(new NomadApi(servers, context.signal)));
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
