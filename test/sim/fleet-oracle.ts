import type { Switch, SwitchName } from '../../pkg/model/fleet.ts';
import type { Ledger } from '../../pkg/model/ledger.ts';
import type { Program } from './program.ts';
import type { Workload } from './workload.ts';
import type { World } from './world.ts';

/** An undisturbed agent has a pause or a hold in its ledger this soon. */
const TAKEN_MS = 2000;

/** What operators have told the node through the fleet's store, and how far each command has come. */
export class FleetOracle {
  /** Leaks whose approval names the fleet brake. */
  readonly approvedPastBrake = new Set<Workload>();
  /** A call to the store has failed, so the agent may be waiting to try again. */
  wasCutOff = false;
  /** Counts the times that someone has written over a variable, and so over a command that was not read yet. */
  overwrites = 0;
  /** What identifies each time that a switch was turned on since the fleet was last resumed. */
  #settings: { name: SwitchName; is: (setting: Switch) => boolean }[] = [];
  readonly #inLedger = new Set<SwitchName>();
  readonly #awaited = new Set<(ledger: Ledger) => void>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  turnedOn(name: SwitchName, is: (setting: Switch) => boolean): void {
    const setting = { name, is };
    this.#settings.push(setting);
    const isIn = ({ fleet }: Ledger) => this.#isOn(name, fleet?.[name]);
    const protect = () => {
      this.#inLedger.add(name);
      if (name === 'pause') this.cancelApprovals();
    };
    this.awaitLedger(`the fleet's ${name}`, isIn, () => this.#settings.includes(setting), protect);
  }

  resumed(): void {
    this.#settings = [];
    this.#inLedger.clear();
  }

  forgetLedger(): void {
    this.#inLedger.clear();
  }

  /** It binds every process once the ledger has it, and the agent from the moment that it has read it. */
  isInForce(name: SwitchName, program: Program): boolean {
    return this.#inLedger.has(name) || this.#isOn(name, program.control?.()?.[name]);
  }

  brakes(program: Program, workload: Workload): boolean {
    return this.isInForce('brake', program) && !this.approvedPastBrake.has(workload);
  }

  /** An approval that is still on its way, in a sweep or on an object, may arrive after the pause has ended. */
  cancelApprovals(): void {
    const { oracle, named, settings } = this.#world;
    if (settings.reports === 'kubernetes') return;
    for (const one of oracle.approved) {
      if (named.includes(one)) continue;
      oracle.approved.delete(one);
      this.approvedPastBrake.delete(one);
    }
  }

  /** Calls `protect` once the ledger has a command that still stands. An undisturbed agent must not take long. */
  awaitLedger(what: string, isIn: (ledger: Ledger) => boolean, stands: () => boolean, protect: () => void): void {
    const world = this.#world;
    const [givenAt, { overwrites }] = [world.time.now, this];
    const check = (ledger: Ledger) => isIn(ledger) && this.#awaited.delete(check) && stands() && protect();
    this.#awaited.add(check);
    world.time.after(TAKEN_MS, () => {
      if (overwrites !== this.overwrites) return;
      const isCalm = world.faults === 0 && world.disturbedAt < givenAt - 5000 && !this.wasCutOff;
      if (this.#awaited.has(check) && stands() && isCalm) world.oracle.fail(`${what} is not in the ledger after 2 s`);
    });
  }

  ledgerWritten(text: string): void {
    if (this.#awaited.size === 0) return;
    const ledger = JSON.parse(text);
    for (const check of [...this.#awaited]) check(ledger);
  }

  #isOn(name: SwitchName, setting: Switch | undefined): boolean {
    return setting?.isOn === true && this.#settings.some((one) => one.name === name && one.is(setting));
  }
}
