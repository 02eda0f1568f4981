// Standard output and standard error, written so that they never make the program wait. Node's own streams block on a
// terminal that is stopped with Ctrl-S, and keep without limit what a pipe does not take.
import { fstatSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from './files.ts';

const RETRY_MS = 10;

/** A terminal, a pipe or a socket has a handle. A file has none. */
type Stream = NodeJS.WriteStream & { readonly fd: number; readonly _handle?: { setBlocking(on: boolean): void } };

/** Writes at once what the reader takes, and keeps the rest in order until it does. */
export class Output {
  readonly #stream: Stream;
  readonly #failure = new AbortController();
  #waiting: Buffer[] = [];
  #waitingBytes = 0;

  constructor(stream: Stream) {
    this.#stream = stream;
  }

  /** How much the reader has not taken yet. */
  get waitingBytes(): number {
    return this.#waitingBytes;
  }

  /** Aborts when a write has failed, as it does once the reader has gone. */
  get failed(): AbortSignal {
    return this.#failure.signal;
  }

  write(text: string | Uint8Array): void {
    const bytes = Buffer.from(text);
    this.#waitingBytes += bytes.length;
    if (bytes.length > 0 && this.#waiting.push(bytes) === 1) this.#send();
  }

  /** Resolves when the reader has taken everything, or has gone. */
  async drained(): Promise<void> {
    while (this.#waitingBytes > 0 || (this.#stream.writableLength > 0 && !this.#stream.errored)) await sleep(RETRY_MS);
  }

  #send(): void {
    const { fd, isTTY, _handle: handle } = this.#stream;
    // Other programs may share the descriptor, and change its mode at any time.
    handle?.setBlocking(false);
    try {
      for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
        const written = writeSync(fd, next);
        this.#waitingBytes -= written;
        if (written < next.length) this.#waiting[0] = next.subarray(written);
        else this.#waiting.shift();
      }
    } catch (error) {
      if (codeOf(error) === 'EAGAIN') setTimeout(() => this.#send(), RETRY_MS);
      else {
        [this.#waiting, this.#waitingBytes] = [[], 0];
        this.#failure.abort();
      }
    } finally {
      // The shell, and whatever else runs on a terminal, expects it to block.
      if (isTTY) handle?.setBlocking(true);
    }
  }
}

const [out, err] = [fstatSync(1), fstatSync(2)];

export const stdout = new Output(process.stdout);
/** Where both lead to one place they share a queue, so that a message never lands in the middle of a table. */
export const stderr = out.dev === err.dev && out.ino === err.ino ? stdout : new Output(process.stderr);
