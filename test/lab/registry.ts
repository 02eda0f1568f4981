import { IDLE, packImage } from './docker.ts';
import { type LabHost, PROJECT } from './lab-host.ts';
import { until } from './wait.ts';

/** Returns its address. The image `<address>/<any name>:<seconds>` is the lab's own, and takes that long to pull. */
export async function startRegistry(host: LabHost): Promise<string> {
  const address = `${host.ip}:5000`;
  await host.start('registry', ['node', `${PROJECT}test/lab/registry.js`, await packImage(host), IDLE]);
  await until('the registry answers', async () => (await host.fetch(`http://${address}/v2/`)) !== undefined);
  return address;
}
