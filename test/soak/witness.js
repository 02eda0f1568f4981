// witness.js NODE_ID SERVER,… PORT…: the soak's own eyes, inside the node. Prints a JSON line for each thing that it sees.
// `at` is when it asked, and `done` when it had the answer. A question without an answer prints nothing.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const [nodeId, serverList, ...ports] = process.argv.slice(2);
const servers = serverList.split(',');
const { hostname } = new URL(process.env.NOMAD_ADDR);
const LEASE_DIRS = ['/run/cni/nomad', '/var/lib/cni/networks/native'];

/** A busy machine answers late, and that is no harm. */
const ask = (url) =>
  new Promise((resolve, reject) =>
    get(url, { agent: false, signal: AbortSignal.timeout(30_000) }, (reply) => resolve(text(reply))).on(
      'error',
      reject,
    ),
  );
const consul = async (path) => JSON.parse(await ask(`http://127.0.0.1:8500/v1/${path}`));
const output = async (program, ...args) => (await promisify(execFile)(program, args)).stdout;

/** Any server passes the question on to the leader. */
async function nomad(path) {
  const [server] = servers;
  try {
    return JSON.parse(await ask(`${server}/v1/${path}`));
  } catch (error) {
    if (server === servers[0]) servers.push(servers.shift());
    throw error;
  }
}

async function every(ms, look) {
  for (;;) {
    const at = Date.now();
    const seen = await look().catch(() => undefined);
    if (seen) console.log(JSON.stringify({ at, done: Date.now(), ...seen }));
    await sleep(ms);
  }
}

const leases = () =>
  LEASE_DIRS.flatMap((dir) =>
    readdirSync(dir)
      .filter((name) => /^\d/.test(name))
      .map((address) => ({ address, text: readFileSync(`${dir}/${address}`, 'utf8') })),
  );

let wanted = [];
void every(2000, async () => {
  const all = await nomad('allocations?task_states=false');
  const held = leases();
  wanted = all
    .filter(({ DesiredStatus, ClientStatus }) => DesiredStatus === 'run' && /pending|running/.test(ClientStatus))
    .map(({ ID, JobID, ClientStatus }) => ({
      id: ID,
      job: JobID,
      running: ClientStatus === 'running',
      address: held.find((lease) => lease.text.includes(ID))?.address,
    }));
  return { wanted };
});

/** Each gives one line for each rule, lease or registration. */
const PARTS = {
  leases: async () => leases().map((lease) => lease.text),
  'iptables rules': async () => (await output('iptables-save')).split('\n'),
  'nftables rules': async () =>
    (await output('nft', '--stateless', 'list', 'ruleset'))
      .split(/^table /m)
      .filter((table) => /^\w+ cni_/.test(table))
      .flatMap((table) => table.split('\n')),
  'Consul services': async () => Object.keys(await consul('agent/services')),
  'catalog entries': async () => (await consul('catalog/service/web')).map(({ ServiceID }) => ServiceID),
  'Nomad services': async () => (await nomad('service/web')).map(({ AllocID }) => AllocID),
};
for (const [part, list] of Object.entries(PARTS)) {
  void every(5000, async () => {
    const running = wanted.filter((one) => one.running);
    const lines = await list();
    const count = ({ id, address }) =>
      lines.filter((line) => line.includes(id) || line.split(/[\s/:]/).includes(address)).length;
    return { part, counts: Object.fromEntries(running.map((one) => [one.id, count(one)])) };
  });
}

void every(5000, async () => ({ leader: await nomad('status/leader') }));
void every(5000, async () => ({ holder: (await nomad('var/allocgc/leaders/allocgc-controller')).Items.holder }));
let reportIndex = 0;
void every(1000, async () => {
  const { Items, ModifyIndex } = await nomad(`var/allocgc/reports/${nodeId}?index=${reportIndex}&wait=20s`);
  reportIndex = ModifyIndex;
  const phases = JSON.parse(Items.leaks).map(({ spec, status }) => [spec.owner.id, status.phase]);
  const listed = phases.filter(([, phase]) => phase !== 'Reported');
  return { report: { heartbeat: JSON.parse(Items.report).status.heartbeat, phases: Object.fromEntries(listed) } };
});

for (const port of ports) {
  void every(2000, async () => ({
    port: Number(port),
    answer: (await ask(`http://${hostname}:${port}/`).catch(() => '')).trim(),
  }));
}
