import pLimit from 'p-limit';
import type { Release } from '../model/collector.ts';
import { EMPTY_LEDGER, type Ledger } from '../model/ledger.ts';
import { Blind, explained } from '../model/verdict.ts';
import { decodeLedger, encodeLedger } from './ledger-format.ts';
import { withNewStamp } from './stamp.ts';

export interface LedgerFile {
  readonly path: string;
  /** Undefined when there is none yet. */
  read(): Promise<string | undefined>;
  /** Atomic and durable. `ledger` is what the text says, for a file that stores only a part of it. */
  write(text: string, ledger?: Ledger): Promise<void>;
  /** Keeps the present file under another name, and returns that name. */
  setAside(): Promise<string>;
  /** Absent when only this process can change the ledger. */
  readonly shared?: {
    /** Keeps other writers out. It is held for one read and one write, and is not the host lock. */
    lock(): Promise<Release>;
    /** As `read`, without waiting. It is called before every operation, so it must be cheap. */
    readNow(): string | undefined;
  };
}

interface Stored {
  readonly text: string | undefined;
  readonly ledger: Ledger;
  readonly isDamaged: boolean;
}

/** Loads and changes the ledger. */
export class LedgerStore {
  readonly #file: LedgerFile;
  readonly #inTurn = pLimit(1);
  #last: Stored | undefined;
  /** The last update changed nothing. */
  #isQuiet = false;

  constructor(file: LedgerFile) {
    this.#file = file;
  }

  async load(): Promise<Ledger> {
    return (await this.#read()).ledger;
  }

  /** The ledger as it is stored at this moment. */
  loadNow(): Ledger {
    try {
      return this.#decode(this.#file.shared ? this.#file.shared.readNow() : this.#last?.text).ledger;
    } catch (error) {
      throw this.#unreadable(error);
    }
  }

  /**
   * Safety rule 9: changes the ledger under its lock, so that no writer undoes another's change.
   * A damaged file is set aside first, never overwritten.
   * @param change is called again if another writer came first
   * @returns what `change` returned, with the ledger as stored
   */
  update<T extends { readonly ledger: Ledger }>(change: (ledger: Ledger) => T): Promise<T> {
    return this.#inTurn(async () => {
      // The lock costs a process. A healthy node changes nothing, pass after pass, and so needs none.
      const seen = this.#isQuiet ? await this.#read() : undefined;
      const early = seen && change(seen.ledger);
      if (early && !seen.isDamaged && encodeLedger(early.ledger) === seen.text)
        return { ...early, ledger: seen.ledger };

      const release = await this.#file.shared?.lock().catch((error: unknown) => {
        throw this.#unwritable(error);
      });
      try {
        const before = await this.#read();
        const result = early && before.text === seen.text ? early : change(before.ledger);
        const ledger = await this.#write(result.ledger, before);
        this.#isQuiet = ledger === before.ledger;
        return { ...result, ledger };
      } finally {
        release?.();
      }
    });
  }

  async #read(): Promise<Stored> {
    try {
      return this.#decode(await this.#file.read());
    } catch (error) {
      throw this.#unreadable(error);
    }
  }

  #decode(text: string | undefined): Stored {
    // Keeping the same string that was read makes the next comparison free.
    if (this.#last && text === this.#last.text) return (this.#last = { ...this.#last, text });
    const ledger = text === undefined ? EMPTY_LEDGER : decodeLedger(text);
    const usable = ledger ?? withNewStamp({ ...EMPTY_LEDGER, damaged: this.#file.path });
    return (this.#last = { text, ledger: usable, isDamaged: !ledger });
  }

  async #write(next: Ledger, before: Stored): Promise<Ledger> {
    try {
      const aside = before.isDamaged ? await this.#file.setAside() : undefined;
      const ledger = aside !== undefined && next.damaged !== undefined ? { ...next, damaged: aside } : next;
      const text = encodeLedger(ledger);
      if (text === before.text) return before.ledger;
      await this.#file.write(text, ledger);
      this.#last = { text, ledger, isDamaged: false };
      return ledger;
    } catch (error) {
      throw this.#unwritable(error);
    }
  }

  #unreadable(error: unknown): Blind {
    return new Blind('LedgerUnreadable', `cannot read the ledger ${this.#file.path}: ${explained(error)}`);
  }

  #unwritable(error: unknown): Blind {
    return new Blind('LedgerUnwritable', `cannot write the ledger ${this.#file.path}: ${explained(error)}`);
  }
}
