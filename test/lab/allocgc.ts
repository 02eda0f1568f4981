import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { AuditRecord, CommandRecord } from '../../pkg/reconcile/audit.ts';
import type { Leak } from '../../pkg/report/objects.ts';
import { noteLeaks, type Role } from './coverage.ts';
import { type Daemon, type LabHost, PROJECT, type Result, type RunOptions } from './lab-host.ts';
import { until } from './wait.ts';

const allocgcOf = (checkout: string) => ['node', join(checkout, 'dist/cmd/allocgc/main.js')];
export const ALLOCGC = allocgcOf(PROJECT);
/** The same program with a step hook, which `LAB_FAULT` sets. */
const HOOKED = ['node', join(PROJECT, 'test/lab/hooked.js')];

const program = (options?: RunOptions) => [
  ...(options?.as ? ['setpriv', `--reuid=${options.as}`, '--regid=65534', '--clear-groups'] : []),
  ...(options?.env?.LAB_FAULT ? HOOKED : allocgcOf(options?.checkout ?? PROJECT)),
];

export interface Report extends Result {
  leaks: Leak[];
  /** "Phase Reason" by owner ID, without the idle helper that every web job has. */
  states: Record<string, string>;
  of(id: string): Leak['status'];
}

export function indexed(leaks: Leak[]): Pick<Report, 'leaks' | 'states' | 'of'> {
  // An owner may have a leak and a finding at once, and then the leak speaks for it.
  const isFinding = ({ status }: Leak) => status.phase === 'Reported';
  const ranked = [...leaks.filter(isFinding), ...leaks.filter((leak) => !isFinding(leak))];
  const shown = ranked.filter((leak) => leak.status.reason !== 'IdleHelper' || !isFinding(leak));
  return {
    leaks,
    states: Object.fromEntries(shown.map(({ spec, status }) => [spec.owner.id, `${status.phase} ${status.reason}`])),
    of(id) {
      const leak = ranked.findLast(({ spec }) => spec.owner.id === id);
      if (!leak) throw new Error(`${id} is not among ${JSON.stringify(leaks)}`);
      return leak.status;
    },
  };
}

export const allocgc = (host: LabHost, args: string[], options?: RunOptions) =>
  host.attempt([...program(options), ...args], options);

async function report(host: LabHost, args: string[], options?: RunOptions): Promise<Report> {
  const result = await allocgc(host, [...args, '-o', 'json'], options);
  if (!result.stdout) throw new Error(`allocgc ${args.join(' ')} printed no result: ${result.stderr}`);
  const { items } = JSON.parse(result.stdout);
  noteLeaks(args.includes('--controller') ? 'controller' : 'node', items);
  return { ...result, ...indexed(items) };
}

export const scan = (host: LabHost, args: string[] = [], options?: RunOptions) =>
  report(host, ['scan', ...args], options);

/** With a grace of 1 s, unless `args` say otherwise. */
export const sweep = (host: LabHost, args: string[] = [], options?: RunOptions) =>
  report(host, ['sweep', '--grace', '1s', ...args], options);

function auditLines(host: LabHost): (AuditRecord | CommandRecord)[] {
  const path = host.file('allocgc/audit.log');
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];
  return lines.map((line) => JSON.parse(line));
}

/** The steps in the audit log. */
export const audit = (host: LabHost) => auditLines(host).filter((line) => line.version === 1);
export const auditedCommands = (host: LabHost) => auditLines(host).filter((line) => line.version === 2);

export const EAGER = ['--mode', 'enforce', '--grace', '2s', '--interval', '1s'];

/** A running `allocgc run` or `allocgc controller`. */
export class Agent {
  readonly daemon: Daemon;

  readonly #port: number;
  readonly #role: Role;

  private constructor(daemon: Daemon, port = 9753, role: Role = 'node') {
    this.daemon = daemon;
    this.#role = role;
    this.#port = port;
  }

  /** Returns once it serves on this port. */
  static async serve(host: LabHost, args: string[], port: number, options?: RunOptions): Promise<Agent> {
    const daemon = await host.start(`${args[0]}-${port}`, [...program(options), ...args], options);
    const agent = new Agent(daemon, port, args[0] === 'controller' ? 'controller' : 'node');
    await until(`it serves: ${args[0]}`, () => agent.get('/healthz'));
    return agent;
  }

  /** Returns after the agent's first pass. */
  static async start(host: LabHost, args = EAGER, options?: RunOptions): Promise<Agent> {
    const agent = new Agent(await Agent.launch(host, args, options));
    const passed = until('the first pass ends', () => agent.metric('reconcile_duration_seconds_count'));
    if (!(await Promise.race([passed, agent.daemon.exited.then(() => false)]))) {
      throw new Error(`allocgc exited: ${agent.daemon.log()}`);
    }
    return agent;
  }

  static launch(host: LabHost, args = EAGER, options?: RunOptions): Promise<Daemon> {
    return host.start('allocgc', [...program(options), 'run', ...args], options);
  }

  get(route: string): Promise<string | undefined> {
    return this.daemon.host.fetch(`http://127.0.0.1:${this.#port}${route}`);
  }

  /** The sum of the series that have all these labels, as `kind="container"`. Undefined when there is none. */
  async metric(name: string, ...labels: string[]): Promise<number | undefined> {
    const series = ((await this.get('/metrics')) ?? '')
      .split('\n')
      .filter((line) => line.split(/[{ ]/)[0] === `allocgc_${name}` && labels.every((label) => line.includes(label)));
    return series.length > 0 ? series.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0) : undefined;
  }

  async leaks() {
    const { items } = JSON.parse((await this.get('/leaks')) ?? 'null');
    noteLeaks(this.#role, items);
    return indexed(items);
  }

  /** Waits until an owner is in a state such as "Held Forgotten", and returns its status. */
  async sees(id: string, state: string, seconds?: number): Promise<Leak['status']> {
    return until(
      `${id} is ${state}`,
      async () => {
        const { leaks, states } = await this.leaks();
        const found = leaks.find(
          ({ spec, status }) => spec.owner.id === id && `${status.phase} ${status.reason}` === state,
        );
        if (!found) throw new Error(JSON.stringify(states));
        return found.status;
      },
      seconds,
    );
  }

  /** Waits until this many more passes have ended. */
  async passes(count: number): Promise<void> {
    const total = async () => (await this.metric('reconcile_duration_seconds_count')) ?? 0;
    const goal = (await until('metrics', total)) + count;
    await until(`${count} passes`, async () => (await total()) >= goal);
  }

  logLines(): Record<string, string>[] {
    return this.daemon
      .log()
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }
}
