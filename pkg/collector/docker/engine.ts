import { existsSync } from 'node:fs';
import { z } from 'zod';
import type { Host } from '../../host/host.ts';
import { programOf } from '../../host/processes.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { conform } from '../shape.ts';
import { wouldStartDocker } from './activation.ts';
import { complaintOf, DOCKER_SOCKET, type DockerCall, type DockerClient, dockerClient } from './client.ts';

const RECONNECT_MS = 5000;
const DETECT_MS = 5000;
/** Each caller has a shorter deadline of its own. */
const SILENCE_MS = 3600_000;
const EVENTS = { type: ['container' as const], event: ['create', 'start', 'die', 'destroy'] };

const info = z.object({ Swarm: z.object({ NodeID: z.string().optional() }).nullish() });

/** The local Docker engine, wherever `DOCKER_HOST` says it is. */
export class Engine {
  readonly #host: Host;
  readonly #address = process.env.DOCKER_HOST ?? '';
  readonly #client: DockerClient;
  readonly #wouldStart: (socket: string) => boolean;
  readonly address = this.#address || `unix://${DOCKER_SOCKET}`;
  readonly socket = /^unix:\/\/(.+)/.exec(this.address)?.[1];
  /** Whether its last reply came from Podman's compatible API. */
  isPodman = false;

  constructor(host: Host) {
    this.#host = host;
    this.#wouldStart = wouldStartDocker(host);
    this.#client = dockerClient(this.address, host, process.env);
  }

  /** Returns the reply's JSON. Undefined for an empty one, and for a status in `tolerated`. */
  async ask(call: DockerCall, signal: AbortSignal, tolerated: readonly number[] = []): Promise<unknown> {
    const reply = await this.#client(call, { signal, timeoutMs: SILENCE_MS });
    this.isPodman = 'libpod-api-version' in reply.headers;
    if (reply.status === 204 || tolerated.includes(reply.status)) return undefined;
    if (reply.status !== 200) throw new Error(`Docker answered with status ${reply.status}: ${complaintOf(reply)}`);
    if (Buffer.isBuffer(reply.value)) throw new Error("Docker's reply is not JSON");
    return reply.value;
  }

  /** Empty when the engine is in no swarm. */
  async swarmNodeId(signal: AbortSignal): Promise<string> {
    return conform(info, await this.ask((docker) => docker.info(), signal)).Swarm?.NodeID ?? '';
  }

  /** The files of a stopped engine still show that it is in a swarm. */
  async isInSwarm(): Promise<boolean> {
    if (this.#has('/var/lib/docker/swarm/docker-state.json')) return true;
    if (this.isAbsent([])) return false;
    const signal = AbortSignal.timeout(DETECT_MS);
    // To answer `info`, Docker runs several programs. From Docker 23 on, a ping says enough where there is no swarm.
    const pinged = await this.#client((docker) => docker.ping(), { signal, timeoutMs: SILENCE_MS }).catch(
      () => undefined,
    );
    return pinged?.headers.swarm !== 'inactive' && this.swarmNodeId(signal).then(Boolean, () => false);
  }

  /** Safety rule 4: an engine that is merely stopped still has containers, so it is not absent. */
  isAbsent(processes: readonly ProcessFacts[]): boolean {
    if (this.#address || processes.some((one) => programOf(one) === 'dockerd')) return false;
    // Some distributions have systemd listen for a Docker that nobody has ever used.
    if (this.#has(DOCKER_SOCKET) && !this.#wouldStart(this.#host.resolve(DOCKER_SOCKET))) return false;
    return (
      !this.#has('/run/docker/containerd') && !(this.#has('/var/lib/docker/containers') && this.#host.find('dockerd'))
    );
  }

  /** Calls `wake` when a container comes or goes. The events carry no facts, and losing them costs only time. */
  watch(wake: () => void, stop: AbortSignal): void {
    const again = (): void => {
      if (!stop.aborted) setTimeout(() => this.watch(wake, stop), RECONNECT_MS).unref();
    };
    if (this.isAbsent([])) return again();
    this.#client((docker) => docker.getEvents({ filters: EVENTS }), { timeoutMs: SILENCE_MS, isStream: true }).then(
      ({ value: events }) => (events ? events.on('data', wake).once('close', again) : again()),
      again,
    );
  }

  #has(path: string): boolean {
    return existsSync(this.#host.at(this.#host.resolve(path)));
  }
}
