import type { ConsulRequest } from '../../../pkg/collector/consul/client.ts';
import type { Reply } from '../../../pkg/collector/request.ts';
import { type Allocation, NODES } from './servers.ts';

const idOf = ({ id }: Allocation) => `_nomad-task-${id}-group-web-web-http`;
const say = (status: number, body: unknown, index = 0): Reply => ({
  status,
  headers: { 'x-consul-index': String(index) },
  body: typeof body === 'string' ? body : JSON.stringify(body),
});

/** Consul's servers, which another Nomad cluster uses too. A Consul node has the name of its Nomad node. */
export class Catalog {
  readonly services = new Set<Allocation>();
  /** The nodes whose Consul agent runs. */
  readonly agents = new Set(['server', ...NODES]);
  /** Counts of the faults that now cause each. */
  readonly distortions = { down: 0, filtered: 0 };
  #index = 1;

  register(allocation: Allocation): void {
    this.services.add(allocation);
    this.#index++;
  }

  /** Returns what the request removes. */
  deregister({ body }: ConsulRequest): Allocation[] {
    const { Node, ServiceID } = body as { Node: string; ServiceID?: string };
    const targets = [...this.services].filter((one) => one.node === Node && (!ServiceID || idOf(one) === ServiceID));
    for (const one of targets) this.services.delete(one);
    this.#index++;
    return targets;
  }

  refusal({ method }: ConsulRequest): Reply | undefined {
    if (this.distortions.down) return say(500, 'No cluster leader');
    return this.distortions.filtered && method === 'PUT' ? say(403, 'Permission denied') : undefined;
  }

  reply({ method, path }: ConsulRequest): Reply {
    const visible = <T>(all: T[]) => (this.distortions.filtered ? [] : all);
    if (method === 'PUT') return say(200, true);
    if (path.startsWith('/v1/health/'))
      return say(200, visible([...this.agents].map((Node) => ({ Node, CheckID: 'serfHealth' }))));
    const names = visible(this.services.size > 0 ? ['consul', 'web'] : ['consul']);
    if (path.startsWith('/v1/catalog/services?'))
      return say(200, Object.fromEntries(names.map((name) => [name, []])), this.#index);
    const web = [...this.services].map((one) => ({ Node: one.node, ServiceID: idOf(one), ServiceName: 'web' }));
    const own = [{ Node: 'server', ServiceID: 'consul', ServiceName: 'consul' }];
    return say(200, visible(path.startsWith('/v1/catalog/service/web?') ? web : own), this.#index);
  }
}
