import { EMPTY_LEDGER, type Ledger } from '../model/ledger.ts';
import { Blind, explained } from '../model/verdict.ts';
import { decodeLedger, encodeLedger } from './ledger-format.ts';

export interface LedgerFile {
  readonly path: string;
  /** Undefined when there is none yet. */
  read(): Promise<string | undefined>;
  /** Atomic and durable. */
  write(text: string): Promise<void>;
  /** Keeps the present file under another name, and returns that name. */
  setAside(): Promise<string>;
}

/** Loads and saves the ledger. Whoever saves must have held the host lock since loading. */
export class LedgerStore {
  readonly #file: LedgerFile;
  #last: { text: string; ledger: Ledger } | undefined;
  #damaged = false;

  constructor(file: LedgerFile) {
    this.#file = file;
  }

  async load(): Promise<Ledger> {
    try {
      const text = await this.#file.read();
      this.#damaged = false;
      if (text !== undefined && text === this.#last?.text) return this.#last.ledger;
      this.#last = undefined;
      if (text === undefined) return EMPTY_LEDGER;
      const ledger = decodeLedger(text);
      if (ledger) this.#last = { text, ledger };
      else this.#damaged = true;
      return ledger ?? { ...EMPTY_LEDGER, damaged: this.#file.path };
    } catch (error) {
      throw new Blind('LedgerUnreadable', `cannot read the ledger ${this.#file.path}: ${explained(error)}`);
    }
  }

  /** Returns the ledger as stored. A damaged file is set aside first, never overwritten. */
  async save(next: Ledger): Promise<Ledger> {
    try {
      const aside = this.#damaged ? await this.#file.setAside() : undefined;
      const ledger = aside !== undefined && next.damaged !== undefined ? { ...next, damaged: aside } : next;
      const text = encodeLedger(ledger);
      if (text !== this.#last?.text) {
        await this.#file.write(text);
        this.#last = { text, ledger };
      }
      this.#damaged = false;
      return this.#last.ledger;
    } catch (error) {
      throw new Blind('LedgerUnwritable', `cannot write the ledger ${this.#file.path}: ${explained(error)}`);
    }
  }
}
