import type { Leak, NodeReport } from '../../pkg/report/objects.ts';
import type { Stored } from '../../pkg/fleet/kubernetes/api.ts';
import type { Spec } from './jobs.ts';
import type { Kubernetes } from './kubernetes.ts';
import { until } from './wait.ts';

export type LeakObject = Stored<Leak> & Leak;

/** allocgc's objects, as kubectl shows them. */
export class Objects {
  readonly #cluster: Kubernetes;

  constructor(cluster: Kubernetes) {
    this.#cluster = cluster;
  }

  async leaks(...flags: string[]): Promise<LeakObject[]> {
    return JSON.parse(await this.#cluster.kubectl('get', 'leaks', '-o', 'json', ...flags)).items;
  }

  /** Waits until an owner's object is in a state such as "Held Forgotten", and passes `check`. */
  leak(id: string, state: string, check: (leak: LeakObject) => unknown = () => true, seconds?: number) {
    const find = async () => {
      const leak = (await this.leaks()).find(({ spec }) => spec.owner.id === id);
      if (`${leak?.status?.phase} ${leak?.status?.reason}` === state && check(leak!)) return leak;
      throw new Error(JSON.stringify(leak));
    };
    return until(`the object of ${id} is ${state}`, find, seconds);
  }

  report(name: string, check: (report: Stored<NodeReport> & NodeReport) => unknown = () => true) {
    return until(`the report of ${name}`, async () => {
      const report = JSON.parse(await this.#cluster.kubectl('get', 'nodereport', name, '-o', 'json'));
      if (report.status && check(report)) return report as Stored<NodeReport> & NodeReport;
      throw new Error(JSON.stringify(report));
    });
  }

  say({ kind, metadata }: Pick<Leak | NodeReport, 'kind' | 'metadata'>, spec: Spec): Promise<string> {
    return this.#cluster.kubectl('patch', kind, metadata.name, '--type', 'merge', '-p', JSON.stringify({ spec }));
  }

  /** The reasons of the events about an object. */
  async events({ metadata }: Pick<Leak, 'metadata'>): Promise<string[]> {
    const about = `--field-selector=involvedObject.name=${metadata.name}`;
    const { items } = JSON.parse(await this.#cluster.kubectl('get', 'events', about, '-o', 'json'));
    return items.map(({ reason }: { reason: string }) => reason).sort();
  }

  /** How many requests the API server has had for allocgc's kinds, as `PUT nodereports/status`. */
  async requestsByKind(): Promise<Record<string, number>> {
    const counts: Record<string, number> = {};
    const metrics = await this.#cluster.kubectl('get', '--raw', '/metrics');
    const series =
      /^apiserver_request_total\{.*group="allocgc.dev",resource="(\w+)".*subresource="(\w*)",verb="(\w+)".* (\S+)$/gm;
    for (const [, kind, part, verb, n] of metrics.matchAll(series)) {
      const what = `${verb} ${kind}${part && `/${part}`}`;
      counts[what] = (counts[what] ?? 0) + Number(n);
    }
    return counts;
  }

  async writes(): Promise<number> {
    const writes = Object.entries(await this.requestsByKind()).filter(([what]) =>
      /^(POST|PUT|PATCH|DELETE)/.test(what),
    );
    return writes.reduce((sum, [, n]) => sum + n, 0);
  }
}
