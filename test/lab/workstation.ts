import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Diagnosis } from '../../pkg/inspect/stuck/diagnosis.ts';
import type { Kubernetes } from './kubernetes.ts';
import { PROJECT, type Result } from './lab-host.ts';
import { TOOLS } from './tools.ts';
import { until } from './wait.ts';

const HOME = '/run/workstation';

/** A user without root, who has kubectl, the programs of package.json, and a ~/.kube/config. */
export class Workstation {
  readonly #cluster: Kubernetes;

  private constructor(cluster: Kubernetes) {
    this.#cluster = cluster;
  }

  /** @param others kubeconfigs whose users get a context of the key's name, beside the current one */
  static async of(cluster: Kubernetes, others: Record<string, string> = {}): Promise<Workstation> {
    const { host } = cluster;
    const read = (path: string) => JSON.parse(readFileSync(path, 'utf8'));
    const config = read(cluster.kubeconfig);
    const { server, 'certificate-authority': certificate } = config.clusters[0].cluster;
    config.clusters[0].cluster = { server, 'certificate-authority-data': readFileSync(certificate, 'base64') };
    for (const [name, path] of Object.entries(others)) {
      const { users, contexts } = read(path);
      config.users.push({ ...users[0], name });
      config.contexts.push({ name, context: { ...contexts[0].context, user: name } });
    }
    host.write(`${HOME}/.kube/config`, JSON.stringify(config), 0o644);
    await host.run(['mkdir', `${HOME}/bin`]);
    for (const [name, path] of Object.entries(read(`${PROJECT}package.json`).bin))
      await host.run(['ln', '-s', PROJECT + path, `${HOME}/bin/${name}`]);
    return new Workstation(cluster);
  }

  /** Runs a line as it would be typed or pasted. */
  type(line: string): Promise<Result> {
    const PATH = [`${HOME}/bin`, `${TOOLS}/k8s/bin`, dirname(process.execPath), '/usr/bin', '/bin'].join(':');
    const user = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
    return this.#cluster.host.attempt([
      ...user,
      'env',
      '-i',
      '--chdir',
      HOME,
      `HOME=${HOME}`,
      `PATH=${PATH}`,
      'sh',
      '-c',
      line,
    ]);
  }

  async explain(words: string): Promise<Diagnosis[]> {
    const { stdout, stderr } = await this.type(`kubectl allocgc explain ${words} -o json`);
    if (!stdout) throw new Error(stderr);
    return JSON.parse(stdout).items;
  }

  /** Waits until the first answer has a cause with this reason. */
  finds(words: string, reason: string, seconds?: number): Promise<Diagnosis[]> {
    const find = async () => {
      const all = await this.explain(words);
      if (reasonsOf(all[0]).includes(reason)) return all;
      throw new Error(JSON.stringify(all));
    };
    return until(`${words} has the cause ${reason}`, find, seconds);
  }
}

export const reasonsOf = ({ causes }: Diagnosis): string[] => causes.map(({ reason }) => reason);

/** The first command in backquotes that begins so. */
export const commandIn = (text: string, start: string): string => new RegExp(`\`(${start}[^\`]*)\``).exec(text)![1];
