import type { LabHost } from './lab-host.ts';
import { until } from './wait.ts';

const ADDRESS = '127.0.0.1:9090';

export type Labels = Record<string, string>;

export interface RuleFile {
  groups: {
    name: string;
    rules: { alert: string; expr: string; for: string; labels: Labels; annotations: Labels }[];
  }[];
}

export interface Alert {
  state: 'pending' | 'firing';
  labels: Labels;
  annotations: Labels;
}

/** A Prometheus that scrapes its host's agent and evaluates its rules every second. */
export class Prometheus {
  readonly #host: LabHost;

  private constructor(host: LabHost) {
    this.#host = host;
  }

  /** Labels the agent as the chart does. Returns after the first good scrape. */
  static async start(host: LabHost, rules: RuleFile, controllerPort?: number): Promise<Prometheus> {
    const target = { targets: ['127.0.0.1:9753'], labels: { instance: host.name } };
    const controllers = controllerPort ? [{ targets: [`127.0.0.1:${controllerPort}`] }] : [];
    const config = {
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: [host.write(host.file('rules.json'), JSON.stringify(rules))],
      scrape_configs: [
        { job_name: 'allocgc', static_configs: [target] },
        { job_name: 'allocgc-controller', static_configs: controllers },
      ],
    };
    await host.start('prometheus', [
      'prometheus',
      `--config.file=${host.write(host.file('prometheus.json'), JSON.stringify(config))}`,
      `--storage.tsdb.path=${host.file('prometheus')}`,
      `--web.listen-address=${ADDRESS}`,
    ]);
    const prometheus = new Prometheus(host);
    await until('the agent is scraped', () => prometheus.value('up'));
    return prometheus;
  }

  /** Throws, with the body, for any status but 200. */
  async #api(path: string, parameters: Record<string, string> = {}) {
    const url = `http://${ADDRESS}/api/v1/${path}?${new URLSearchParams(parameters)}`;
    return JSON.parse(await this.#host.run(['curl', '-sS', '--fail-with-body', '--max-time', '10', url])).data;
  }

  /** The value of a query's first series now. Undefined when there is none. */
  async value(query: string): Promise<number | undefined> {
    const [first] = (await this.#api('query', { query })).result;
    return first && Number(first.value[1]);
  }

  /** Each series that a query has had since then, with its highest value. */
  async since(startMs: number, query: string): Promise<{ labels: Labels; peak: number }[]> {
    const range = { start: String(startMs / 1000), end: String(Date.now() / 1000), step: '1' };
    const { result } = await this.#api('query_range', { query, ...range });
    return result.map(({ metric, values }: { metric: Labels; values: [number, string][] }) => ({
      labels: metric,
      peak: Math.max(...values.map(([, value]) => Number(value))),
    }));
  }

  labelValues(selector: string, label: string): Promise<string[]> {
    return this.#api(`label/${label}/values`, { 'match[]': selector });
  }

  /** Those that are pending or firing. */
  async alerts(): Promise<Alert[]> {
    return (await this.#api('alerts')).alerts;
  }

  fires(name: string): Promise<Alert> {
    const matches = ({ state, labels }: Alert) => state === 'firing' && labels.alertname === name;
    return until(`${name} fires`, async () => (await this.alerts()).find(matches), 30);
  }

  /** Waits until no alert is pending or firing. */
  async quiet(): Promise<void> {
    const check = async () => {
      const alerts = await this.alerts();
      if (alerts.length > 0) throw new Error(alerts.map(({ labels }) => labels.alertname).join());
      return true;
    };
    await until('no alert is left', check, 30);
  }

  /** By alert: "ok" when its last evaluation succeeded, and "unknown" before the first. */
  async health(): Promise<Record<string, string>> {
    const { groups }: { groups: { rules: { name: string; health: string }[] }[] } = await this.#api('rules');
    return Object.fromEntries(groups.flatMap(({ rules }) => rules).map(({ name, health }) => [name, health]));
  }
}
