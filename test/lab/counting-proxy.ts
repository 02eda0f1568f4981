import { type LabHost, PROJECT } from './lab-host.ts';
import { until } from './wait.ts';

export interface Counts {
  paths: string[];
  /** In both directions, with headers. */
  bytes: number;
  /** The same, if no reply were compressed. */
  plainBytes: number;
}

/** Starts a proxy in front of the host's Nomad server, and returns the environment that leads through it. */
export async function countingProxy(host: LabHost, port: number) {
  const NOMAD_ADDR = `http://127.0.0.1:${port}`;
  const command = ['node', `${PROJECT}test/lab/counting-proxy.js`, host.env.NOMAD_ADDR, String(port)];
  await host.start(`proxy-${port}`, command);
  const counts = async (): Promise<Counts> =>
    JSON.parse(await until('the proxy answers', () => host.fetch(`${NOMAD_ADDR}/counts`)));
  await counts();
  return { env: { NOMAD_ADDR }, counts };
}
