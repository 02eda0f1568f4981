// raw-reads.js URL TIMES: the reads that no pass can do without, as far apart as the passes, with nothing parsed.
// Prints the milliseconds of each round.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { get } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const [url, times] = process.argv.slice(2);
const LEASES = '/var/lib/cni/networks/nomad';
// The quickest way to ask Node for text, and the agent's.
const UTF8 = { encoding: 'utf8' };
const fetchAll = (target) => new Promise((resolve) => get(target, (reply) => resolve(buffer(reply))));

function readProcess(pid) {
  try {
    for (const file of ['stat', 'cgroup']) readFileSync(`/proc/${pid}/${file}`, UTF8);
    for (const link of ['exe', 'ns/net']) readlinkSync(`/proc/${pid}/${link}`);
  } catch {
    // It has ended.
  }
}

const rounds = [];
while (rounds.length < times) {
  await sleep(2000);
  const startedAt = performance.now();
  await fetchAll({ socketPath: '/run/docker.sock', path: '/containers/json' });
  await promisify(execFile)('iptables-save', { maxBuffer: 2 ** 28 });
  for (const name of readdirSync(LEASES)) readFileSync(`${LEASES}/${name}`, UTF8);
  readFileSync('/proc/1/mountinfo', UTF8);
  for (const name of readdirSync('/proc')) if (/^\d/.test(name)) readProcess(name);
  await fetchAll(url);
  rounds.push(performance.now() - startedAt);
}
console.log(JSON.stringify(rounds));
