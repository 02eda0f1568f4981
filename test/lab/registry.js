// registry.js ROOT_TAR SCRIPT: a slow image registry on port 5000. Each image is these files, and runs this script.
// A tag is a number of seconds. Each look at a tag finds a new build, whose last layer takes that long to arrive.
import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

const [rootTar, script] = process.argv.slice(2);
const scratch = mkdtempSync(`${tmpdir()}/registry-`);
const blobs = new Map();

/** Returns its descriptor. */
function store(type, bytes, seconds = 0) {
  const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
  const descriptor = { mediaType: `application/vnd.oci.image.${type}`, digest, size: bytes.length };
  blobs.set(digest, { ...descriptor, bytes, seconds });
  return descriptor;
}

const json = (value) => Buffer.from(JSON.stringify(value));
const base = store('layer.v1.tar', readFileSync(rootTar));

function build(seconds) {
  writeFileSync(`${scratch}/build`, randomBytes(4096));
  const layers = [base, store('layer.v1.tar', execFileSync('tar', ['-C', scratch, '-c', 'build']), seconds)];
  const image = {
    os: 'linux',
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    config: { Env: ['PATH=/bin'], Cmd: ['sh', '-c', script] },
    rootfs: { type: 'layers', diff_ids: layers.map(({ digest }) => digest) },
  };
  const config = store('config.v1+json', json(image));
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  return store('manifest.v1+json', json({ schemaVersion: 2, mediaType, config, layers })).digest;
}

async function trickle(reply, { bytes, seconds }) {
  const part = Math.ceil(bytes.length / (seconds + 1));
  for (let sent = 0; sent < bytes.length && !reply.destroyed; sent += part) {
    if (sent > 0) await sleep(1000);
    reply.write(bytes.subarray(sent, sent + part));
  }
}

createServer(async ({ method, url }, reply) => {
  console.log(new Date().toISOString(), method, url);
  const reference = url.split('?')[0].split('/').at(-1);
  const blob = blobs.get(/^\d+$/.test(reference) ? build(Number(reference)) : reference);
  if (!blob) return reply.writeHead(url === '/v2/' ? 200 : 404).end();
  const { mediaType, size, digest } = blob;
  reply.writeHead(200, { 'Content-Type': mediaType, 'Content-Length': size, 'Docker-Content-Digest': digest });
  if (method === 'GET') await trickle(reply, blob);
  reply.end();
}).listen(5000);
