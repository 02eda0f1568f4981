// witness.js ADDRESS PORT…: inside the host, prints a JSON line for each request, and when the pods' networks change.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const [address, ...ports] = process.argv.slice(2);
const RESULTS = '/var/lib/cni/results';
const BUNDLES = '/run/containerd/io.containerd.runtime.v2.task/k8s.io';

const ask = (url) =>
  new Promise((resolve, reject) =>
    get(url, { agent: false, signal: AbortSignal.timeout(5000) }, (reply) => resolve(text(reply))).on('error', reject),
  ).catch(() => '');

function sandboxIn(file) {
  try {
    const { containerId: id, cniArgs, result } = JSON.parse(readFileSync(`${RESULTS}/${file}`, 'utf8'));
    return {
      id,
      pod: Object.fromEntries(cniArgs).K8S_POD_UID,
      address: result.ips[0].address.split('/')[0],
      namespace: result.interfaces.at(-1).sandbox.split('/').at(-1),
      started: existsSync(`${BUNDLES}/${id}`),
    };
  } catch {
    // The file has just gone, or is not complete.
    return [];
  }
}

async function watchNetworks() {
  for (let last; ; await sleep(250)) {
    const files = existsSync(RESULTS) ? readdirSync(RESULTS) : [];
    const sandboxes = files.filter((file) => file.endsWith('-eth0')).flatMap(sandboxIn);
    if (JSON.stringify(sandboxes) !== last) console.log(JSON.stringify({ at: Date.now(), sandboxes }));
    last = JSON.stringify(sandboxes);
  }
}

async function watchPort(port) {
  for (; ; await sleep(500)) {
    const answer = (await ask(`http://${address}:${port}/`)).trim();
    console.log(JSON.stringify({ at: Date.now(), port, answer }));
  }
}

await Promise.all([watchNetworks(), ...ports.map(Number).map(watchPort)]);
