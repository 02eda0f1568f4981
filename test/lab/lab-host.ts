import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { STACK } from './stack.ts';
import { until } from './wait.ts';

export const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
const SCRIPT = join(PROJECT, 'test/lab/host');

/** The command line that runs one of the project's TypeScript files inside a host. */
export const script = (path: string, ...args: (string | number)[]) => [
  'node',
  '--import',
  join(PROJECT, 'node_modules/tsx/dist/loader.mjs'),
  join(PROJECT, path),
  ...args.map(String),
];

export interface Result {
  status: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  /** A built checkout whose allocgc runs in place of this one's. */
  checkout?: string;
  input?: string | Buffer;
  /** The user that allocgc runs as, in place of root. */
  as?: string;
  env?: Record<string, string | undefined>;
}

/** Runs the script that makes hosts, or another one. */
export function execute(args: string[], { input, env }: RunOptions = {}, path = SCRIPT): Promise<Result> {
  return new Promise((resolve, reject) => {
    const child = spawn('bash', [path, ...args], { env: env ?? process.env });
    const result: Result = { status: null, stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text) => (result.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (result.stderr += text));
    child.stdin.on('error', () => undefined).end(input);
    child.on('error', reject).on('close', (status) => resolve({ ...result, status }));
  });
}

export function succeeded(what: string[], { status, stdout, stderr }: Result): string {
  if (status !== 0) throw new Error(`${what.join(' ').slice(0, 300)} exited with ${status}: ${stderr}${stdout}`);
  return stdout;
}

export const takeDown = async (dir: string) => succeeded(['down', dir], await execute(['down', dir]));

/** A process that runs on in a lab host, with its output in `<name>.log`. */
export class Daemon {
  readonly host: LabHost;
  readonly name: string;
  /** In the host's own numbering. */
  readonly pid: number;
  readonly exited: Promise<number | null>;

  constructor(host: LabHost, name: string, pid: number, exited: Promise<number | null>) {
    this.host = host;
    this.name = name;
    this.pid = pid;
    this.exited = exited;
  }

  log(): string {
    return readFileSync(this.host.file(`${this.name}.log`), 'utf8');
  }

  async signal(name: string): Promise<void> {
    await this.host.run(['kill', `-${name}`, String(this.pid)]);
  }

  async stop(signal = 'INT'): Promise<number | null> {
    await this.signal(signal);
    return this.exited;
  }
}

export class LabHost {
  readonly dir: string;
  readonly ip: string;
  /** Given to everything that runs here. Programs in the host's `bin` folder come first. */
  readonly env: Record<string, string>;
  /** The `dataDir` that this host's Nomad gives host-local. A network made by hand shares it, and so its addresses. */
  nomadCniDir = '/var/lib/cni/networks';

  protected constructor(dir: string, number: number) {
    this.dir = dir;
    this.ip = `10.77.0.${number}`;
    const path = [this.file('bin'), ...STACK.programs, dirname(process.execPath), '/usr/sbin:/usr/bin:/sbin:/bin'].join(
      ':',
    );
    this.env = { PATH: path, HOME: dir, TMPDIR: '/run/tmp', ALLOCGC_STATE_DIR: this.file('allocgc') };
  }

  static async up(dir: string, number: number): Promise<LabHost> {
    succeeded(['up', dir], await execute(['up', dir, String(number)]));
    mkdirSync(join(dir, 'bin'));
    return new LabHost(dir, number);
  }

  get name(): string {
    return basename(this.dir);
  }

  /** A path in the host's folder, the same inside and outside. */
  file(...names: string[]): string {
    return join(this.dir, ...names);
  }

  /** Where the test finds one of the host's own paths. */
  at(path: string): string {
    return `/proc/${readFileSync(this.file('pid'), 'utf8').trim()}/root${path}`;
  }

  write(path: string, text: string, mode?: number): string {
    // The kernel would read what is written there in the machine's namespaces, not the host's.
    if (/^\/(sys|proc)\//.test(path)) throw new Error(`write ${path} with a command inside the host`);
    mkdirSync(dirname(this.at(path)), { recursive: true });
    writeFileSync(this.at(path), text, { mode });
    return path;
  }

  exists(path: string): boolean {
    return existsSync(this.at(path));
  }

  attempt(command: string[], options: RunOptions = {}): Promise<Result> {
    return execute(['exec', this.dir, ...command], { ...options, env: { ...this.env, ...options.env } });
  }

  async run(command: string[], options?: RunOptions): Promise<string> {
    return succeeded(command, await this.attempt(command, options));
  }

  async start(name: string, command: string[], options?: RunOptions): Promise<Daemon> {
    const pidFile = this.file(`${name}.pid`);
    rmSync(pidFile, { force: true });
    const wrapper = 'echo $$ >"$0.pid"; exec "$@" >>"$0.log" 2>&1 </dev/null';
    const exited = this.attempt(['setsid', 'sh', '-c', wrapper, this.file(name), ...command], options);
    const pid = await until(`${name} starts`, () => Number(readFileSync(pidFile, 'utf8')));
    return new Daemon(
      this,
      name,
      pid,
      exited.then(({ status }) => status),
    );
  }

  /** The body of a GET, or undefined when nothing answers with success. */
  async fetch(url: string): Promise<string | undefined> {
    // The kernel accepts a connection at once, but a program on a busy machine may take long to answer.
    const limits = ['--connect-timeout', '2', '--max-time', '15'];
    const { status, stdout } = await this.attempt(['curl', '--silent', '--fail', '--globoff', ...limits, url]);
    return status === 0 ? stdout.trim() : undefined;
  }

  /** What answers on one of this host's ports. The lab's web tasks answer with their allocation's ID. */
  answer(port: number): Promise<string | undefined> {
    return this.fetch(`http://${this.ip}:${port}/`);
  }

  /** Makes plain `iptables` mean the legacy backend, for all that starts afterwards. */
  useLegacyFirewall(): void {
    for (const stem of ['iptables', 'ip6tables']) {
      for (const suffix of ['', '-save', '-restore']) {
        symlinkSync('/usr/sbin/xtables-legacy-multi', this.file('bin', stem + suffix));
      }
    }
  }
}
