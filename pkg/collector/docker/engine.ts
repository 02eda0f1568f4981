import { existsSync } from 'node:fs';
import type Docker from 'dockerode';
import type { Host } from '../../host/host.ts';
import { type ProcessFacts, programOf } from '../../host/processes.ts';

const DEFAULT_SOCKET = '/var/run/docker.sock';
const RECONNECT_MS = 5000;

/** The local Docker engine, wherever `DOCKER_HOST` says it is. */
export class Engine {
  readonly #host: Host;
  readonly #address = process.env.DOCKER_HOST ?? '';
  #client: Promise<Docker> | undefined;

  constructor(host: Host) {
    this.#host = host;
  }

  get address(): string {
    return this.#address || `unix://${DEFAULT_SOCKET}`;
  }

  /** Safety rule 4: an engine that is merely stopped still has containers, so it is not absent. */
  isAbsent(processes: readonly ProcessFacts[]): boolean {
    const exists = (path: string): boolean => existsSync(this.#host.at(this.#host.resolve(path)));
    if (this.#address || exists(DEFAULT_SOCKET) || processes.some((one) => programOf(one) === 'dockerd')) return false;
    return !exists('/run/docker/containerd') && !(exists('/var/lib/docker/containers') && this.#host.has('dockerd'));
  }

  /** dockerode is large, so it is loaded only on a host that has Docker. */
  client(): Promise<Docker> {
    return (this.#client ??= import('dockerode').then(({ default: Client }) => {
      const socket = /^unix:\/\/(.*)/.exec(this.address)?.[1];
      if (socket === undefined) return new Client();
      return new Client({ socketPath: this.#host.at(this.#host.resolve(socket || DEFAULT_SOCKET)) });
    }));
  }

  /** Calls `wake` when a container comes or goes. The events carry no facts, and losing them costs only time. */
  watch(wake: () => void, stop: AbortSignal): void {
    const again = (): void => {
      if (!stop.aborted) setTimeout(() => this.watch(wake, stop), RECONNECT_MS).unref();
    };
    if (this.isAbsent([])) return again();
    const filters = { type: ['container' as const], event: ['create', 'start', 'die', 'destroy'] };
    this.client()
      .then((docker) => docker.getEvents({ filters }))
      .then(
        (events) =>
          events
            .on('data', wake)
            .on('error', () => undefined)
            .once('close', again),
        again,
      );
  }
}
