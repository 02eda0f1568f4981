import type { Host } from '../../host/host.ts';
import { callAt, type Socket } from './socket.ts';

/** Podman translates Docker's `die`, but not its `destroy`. */
const EVENTS = { type: ['container' as const], event: ['create', 'start', 'die', 'remove'] };
const SILENCE_MS = 3600_000;
/** Whatever a user's socket sends, it causes no more passes than this. */
const USER_WAKE_MS = 5000;

/** Wakes the loop when a container comes or goes. The events carry no facts, and losing them costs only time. */
export class PodmanEvents {
  readonly #host: Host;
  readonly #streams = new Map<string, AbortController>();
  #wake: (() => void) | undefined;

  constructor(host: Host) {
    this.#host = host;
  }

  watch(wake: () => void, stop: AbortSignal): void {
    this.#wake = wake;
    stop.addEventListener('abort', () => {
      this.follow([]);
      this.#wake = undefined;
    });
  }

  /** Listens to these sockets, and to no other. Each listing calls it, which also renews a stream that has ended. */
  follow(sockets: readonly Socket[]): void {
    const wake = this.#wake;
    if (!wake) return;
    for (const [inode, stream] of this.#streams) if (!sockets.some((one) => one.inode === inode)) stream.abort();
    for (const socket of sockets) if (!this.#streams.has(socket.inode)) this.#listen(socket, wake);
  }

  #listen(socket: Socket, wake: () => void): void {
    const stream = new AbortController();
    const forget = (): void => void this.#streams.delete(socket.inode);
    this.#streams.set(socket.inode, stream);
    const terms = { timeoutMs: SILENCE_MS, isStream: true, signal: stream.signal, maxBytes: 2 ** 20 };
    callAt(this.#host, socket, (podman) => podman.getEvents({ filters: EVENTS }), terms).then(({ value: events }) => {
      if (!events) return forget();
      events.once('close', forget).on('data', () => {
        wake();
        if (socket.uid === 0) return;
        events.pause();
        setTimeout(() => events.resume(), USER_WAKE_MS).unref();
      });
    }, forget);
  }
}
