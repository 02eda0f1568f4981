import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execute, LabHost, PROJECT, type Result, type RunOptions, succeeded } from './lab-host.ts';

const SCRIPT = join(PROJECT, 'test/lab/vm');

const vm = async (...args: string[]) => succeeded(args, await execute(args, {}, SCRIPT));

/** A run has one machine, beside its labs. */
const folder = () => `${process.env.LAB_RUN}.vm`;

export const takeMachineDown = () => vm('down', folder());

/** The emulated machine. It shares no files with the test, and its commands get none of the lab's variables. */
export class Machine extends LabHost {
  override readonly ip = '10.0.2.15';

  /** `LAB_VM` names the folder of a machine that is already up. */
  static async boot(): Promise<Machine> {
    if (!process.env.LAB_RUN) throw new Error('run the emulated machine through npm run test:vm');
    if (!process.env.LAB_VM) await vm('up', folder());
    return new Machine(process.env.LAB_VM ?? folder(), 0);
  }

  override at(path: string): never {
    throw new Error(`reach ${path} with a command inside the machine`);
  }

  override attempt(command: string[], { input, env = {} }: RunOptions = {}): Promise<Result> {
    const variables = Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
    return execute(
      ['exec', this.dir, ...(variables.length > 0 ? ['env', ...variables] : []), ...command],
      { input },
      SCRIPT,
    );
  }

  override async fetch(url: string): Promise<string | undefined> {
    const { status, stdout } = await this.attempt(['curl', '--silent', '--fail', '--max-time', '10', url]);
    return status === 0 ? stdout.trim() : undefined;
  }

  async sh(script: string, ...args: string[]): Promise<string> {
    return (await this.run(['sh', '-ec', script, '-', ...args])).trim();
  }

  async put(path: string, input: string | Buffer): Promise<void> {
    await this.run(['sh', '-c', 'mkdir -p "${0%/*}" && cat >"$0"', path], { input });
  }

  /** Installs a `.deb` in the way that the manual gives. */
  async install(deb: string): Promise<void> {
    await this.put('/tmp/allocgc.deb', readFileSync(deb));
    await this.run(['apt-get', 'install', '--yes', '/tmp/allocgc.deb'], { env: { DEBIAN_FRONTEND: 'noninteractive' } });
  }

  async systemctl(...args: string[]): Promise<string> {
    return (await this.run(['systemctl', ...args])).trim();
  }

  /** One property of a unit, such as `ActiveState`. */
  show(unit: string, property: string): Promise<string> {
    return this.systemctl('show', '--value', '--property', property, unit);
  }

  async cutPower(): Promise<void> {
    await vm('cut', this.dir);
  }

  async powerOn(): Promise<void> {
    await vm('boot', this.dir);
  }

  /** Copies the journal and allocgc's state, and returns where to. */
  async keepLogs(title: string): Promise<string> {
    const target = join(PROJECT, 'artifacts/vm', title.replace(/\W+/g, '-').slice(0, 100));
    mkdirSync(target, { recursive: true });
    for (const [name, command] of Object.entries({
      'journal.log': ['journalctl', '--no-pager'],
      'ledger.json': ['cat', '/var/lib/allocgc/ledger.json'],
      'audit.log': ['cat', '/var/lib/allocgc/audit.log'],
    })) {
      writeFileSync(join(target, name), (await this.attempt(command)).stdout);
    }
    return target;
  }
}
