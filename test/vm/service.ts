import type { AuditRecord } from '../../pkg/reconcile/audit.ts';
import type { Leak } from '../../pkg/report/objects.ts';
import type { Machine } from '../lab/machine.ts';
import { until } from '../lab/wait.ts';

/** The installed agent, as an operator reaches it. */
export class Service {
  readonly #machine: Machine;

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  #get(route: string): Promise<string | undefined> {
    return this.#machine.fetch(`http://127.0.0.1:9753${route}`);
  }

  show(property: string): Promise<string> {
    return this.#machine.show('allocgc', property);
  }

  /** The unit's journal since this boot. */
  log(): Promise<string> {
    return this.#machine.run(['journalctl', '--boot', '--unit=allocgc', '--output=cat']);
  }

  async ready(): Promise<void> {
    await until('the agent is ready', () => this.#get('/readyz'));
  }

  /** Waits until an owner is in a state such as "Held Terminated", and returns its status. */
  sees(id: string, state: string): Promise<Leak['status']> {
    return until(`${id} is ${state}`, async () => {
      const leaks: Leak[] = JSON.parse((await this.#get('/leaks')) ?? 'null').items;
      const own = leaks.filter(({ spec }) => spec.owner.id === id).map(({ status }) => status);
      const found = own.find(({ phase, reason }) => `${phase} ${reason}`.startsWith(state));
      if (!found) throw new Error(JSON.stringify(own));
      return found;
    });
  }

  /** The audit log's steps, read without allocgc. */
  async audit(): Promise<AuditRecord[]> {
    const text = await this.#machine.sh('cat /var/lib/allocgc/audit.log');
    return text
      .split('\n')
      .map((line) => JSON.parse(line))
      .filter(({ version }) => version === 1);
  }

  async stepsOf(id: string): Promise<string[]> {
    return [...new Set((await this.audit()).flatMap(({ owner, step }) => (owner.id === id ? step : [])))];
  }

  /** What `allocgc history` reads, which must be every step. */
  async history(): Promise<AuditRecord[]> {
    const { status, stdout, stderr } = await this.#machine.attempt(['allocgc', 'history', '-o', 'json']);
    if (status !== 0 || stderr !== '') throw new Error(`allocgc history exited with ${status}: ${stderr}`);
    return JSON.parse(stdout).items;
  }
}
