// witness.js NODE_ID PORT…: the soak's own eyes, inside the host. Prints a JSON line for each look and each request.
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const [nodeId, ...ports] = process.argv.slice(2);
const server = new URL(process.env.NOMAD_ADDR);

const ask = (url) =>
  new Promise((resolve, reject) =>
    get(url, { agent: false, signal: AbortSignal.timeout(3000) }, (reply) => resolve(text(reply))).on('error', reject),
  ).catch(() => '');

async function every(ms, look) {
  for (;;) {
    const at = Date.now();
    const seen = await look().catch(() => undefined);
    if (seen) console.log(JSON.stringify({ at, ...seen }));
    await sleep(ms);
  }
}

void every(500, async () => {
  const wanted = JSON.parse(await ask(`${server.origin}/v1/node/${nodeId}/allocations`)).filter(
    ({ DesiredStatus, ClientStatus }) => DesiredStatus === 'run' && !['failed', 'complete'].includes(ClientStatus),
  );
  return {
    wanted: wanted.map(({ ID, JobID, NetworkStatus }) => ({ id: ID, job: JobID, address: NetworkStatus?.Address })),
  };
});
for (const port of ports) {
  void every(500, async () => ({
    port: Number(port),
    answer: (await ask(`http://${server.hostname}:${port}/`)).trim(),
  }));
}
