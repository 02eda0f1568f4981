import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import type { Host } from '../../host/host.ts';
import { type ProcessFacts, programOf } from '../../host/processes.ts';

const DEFAULT_SOCKET = '/var/run/docker.sock';
const RECONNECT_MS = 5000;
const DETECT_MS = 5000;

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

  /** Where this process finds the socket of a `unix://` address. */
  socketOf(address: string): string | undefined {
    const socket = /^unix:\/\/(.*)/.exec(address)?.[1];
    return socket === undefined ? undefined : this.#host.at(this.#host.resolve(socket || DEFAULT_SOCKET));
  }

  /** Empty when the engine is in no swarm. */
  async swarmNodeId(): Promise<string> {
    const { Swarm } = (await (await this.client()).info()) as { Swarm?: { NodeID?: string } };
    return Swarm?.NodeID ?? '';
  }

  /** A stopped engine still shows that in its files. */
  async isInSwarm(): Promise<boolean> {
    if (existsSync(this.#host.at(this.#host.resolve('/var/lib/docker/swarm/docker-state.json')))) return true;
    if (this.isAbsent([])) return false;
    return Promise.race([this.swarmNodeId().then(Boolean, () => false), sleep(DETECT_MS, false, { ref: false })]);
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
      const socketPath = this.socketOf(this.address);
      return socketPath === undefined ? new Client() : new Client({ socketPath });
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
