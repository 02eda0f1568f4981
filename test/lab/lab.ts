import { randomBytes } from 'node:crypto';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { startDocker } from './docker.ts';
import { type Daemon, LabHost, PROJECT, takeDown } from './lab-host.ts';
import { Nomad, type NomadOptions } from './nomad.ts';
import { STACK } from './stack.ts';

const foldersIn = (dir: string) => (existsSync(dir) ? readdirSync(dir).map((name) => join(dir, name)) : []);

/** Takes down every host of every lab under `root`. */
export async function takeAllDown(root: string): Promise<void> {
  for (const dir of foldersIn(root).flatMap(foldersIn)) await takeDown(dir);
}

/** The hosts of one scenario, on one switch. */
export class Lab {
  readonly #dir: string;
  #hosts = 0;

  constructor() {
    const root = process.env.LAB_RUN;
    if (!root) throw new Error('run the lab through npm run test:e2e, test:e2e:full, bench or soak');
    this.#dir = join(root, randomBytes(2).toString('hex'));
  }

  host(): Promise<LabHost> {
    return LabHost.up(join(this.#dir, `h${++this.#hosts}`), this.#hosts);
  }

  /** One host with Docker, a Nomad server and a Nomad client. */
  async node(
    options: NomadOptions & { legacy?: boolean } = {},
  ): Promise<{ host: LabHost; nomad: Nomad; dockerd: Daemon }> {
    const host = await this.host();
    if (options.legacy) host.useLegacyFirewall();
    const dockerd = await startDocker(host);
    return { host, dockerd, nomad: await new Nomad(host, options).start() };
  }

  /** A client's host with Docker, and three servers on hosts of their own. Commands ask through the client. */
  async cluster(): Promise<{ host: LabHost; nomad: Nomad }> {
    const host = await this.host();
    await startDocker(host);
    const nomad = await new Nomad(host, {}, [await this.host(), await this.host(), await this.host()]).start();
    host.env.NOMAD_ADDR = `http://${host.ip}:5646`;
    return { host, nomad };
  }

  /** A separate cluster of one server and no client, on a host of its own. Its address is `host.env.NOMAD_ADDR`. */
  async otherCluster(options?: NomadOptions): Promise<Nomad> {
    return new Nomad(await this.host(), options).startServers();
  }

  /** Copies the daemons' logs and allocgc's state, and returns where to. */
  keepLogs(title: string): string {
    const target = join(PROJECT, 'artifacts', STACK.name, title.replace(/\W+/g, '-').slice(0, 100));
    for (const dir of foldersIn(this.#dir)) {
      for (const name of readdirSync(dir).filter((one) => one.endsWith('.log') || one === 'allocgc')) {
        cpSync(join(dir, name), join(target, dir.slice(this.#dir.length), name), { recursive: true });
      }
    }
    return target;
  }

  async down(): Promise<void> {
    for (const dir of foldersIn(this.#dir)) await takeDown(dir);
  }
}

/** Outside Jest: a lab whose hosts go down afterwards. */
export async function inLab<T>(play: (lab: Lab) => Promise<T>): Promise<T> {
  const lab = new Lab();
  return play(lab).finally(() => lab.down());
}
