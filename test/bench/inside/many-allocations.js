// many-allocations.js FILE NODES: a stand-in for the Nomad servers of so many nodes, on 127.0.0.1:4646, with copies of
// the real replies in FILE. test/e2e/full/controller-lists.test.ts shows the same behaviour on real servers.
// /passes tells what each pass asked. After /busy, an allocation is replaced before each pass.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';

const PER_NODE = 10;
const UNWANTED = 'DesiredStatus != "run" or ClientStatus == "complete" or ClientStatus == "failed"';
const real = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const nodes = Array.from({ length: Number(process.argv[3]) }, () => randomUUID());

let index = 1_000_000;
const allocations = [];
const services = new Map(nodes.map((_, n) => [`web${n}`, []]));

function place(job) {
  const node = Math.floor(Math.random() * nodes.length);
  const common = { NodeID: nodes[node], JobID: job, CreateIndex: ++index, ModifyIndex: index };
  const ID = randomUUID();
  const names = { Name: `${job}.web[${services.get(job).length}]`, NodeName: `node-${node}` };
  const time = (Date.now() + Math.random()) * 1e6;
  allocations.push({ ...real.stub, ...common, ...names, ID, EvalID: randomUUID(), CreateTime: time, ModifyTime: time });
  const own = { ID: real.registration.ID.replace(real.id, ID), AllocID: ID, ServiceName: job };
  services.get(job).push({ ...real.registration, ...common, ...own });
}
for (const job of services.keys()) for (let n = 0; n < PER_NODE; n++) place(job);

function replaceOne() {
  const old = allocations.find(({ DesiredStatus }) => DesiredStatus === 'run');
  Object.assign(old, { DesiredStatus: 'stop', ClientStatus: 'complete', ModifyIndex: ++index });
  services.get(old.JobID).shift();
  place(old.JobID);
}

function page(query) {
  const filter = query.get('filter');
  if (filter && filter !== UNWANTED) return {};
  const matching = filter ? allocations.filter(({ DesiredStatus }) => DesiredStatus !== 'run') : allocations;
  const all = query.get('reverse') === 'true' ? matching.toReversed() : matching;
  const from = parseInt(query.get('next_token'));
  const first = from ? all.findIndex(({ CreateIndex }) => CreateIndex >= from) : 0;
  const end = first + Number(query.get('per_page') ?? Infinity);
  return { body: all.slice(first, end), next: all[end] && `${all[end].CreateIndex}.${all[end].ID}` };
}

function replyTo({ pathname, searchParams }) {
  if (pathname === '/v1/allocations') return page(searchParams);
  if (pathname === '/v1/services') {
    const Services = [...services.keys()].map((ServiceName) => ({ ServiceName, Tags: real.registration.Tags }));
    return { body: [{ Namespace: 'default', Services }] };
  }
  const fixed = { '/.well-known/jwks.json': real.keys, '/v1/agent/members': real.members, '/v1/volumes': [] };
  return { body: fixed[pathname] ?? services.get(pathname.replace('/v1/service/', '')) };
}

const passes = [];
let [isBusy, wasOpening] = [false, false];

createServer(({ url, headers }, response) => {
  if (url === '/passes') return response.end(JSON.stringify(passes));
  if (url === '/busy') return response.end(String((isBusy = true)));
  // A pass opens with these three requests, in any order.
  const isOpening = /members|jwks|per_page=1$/.test(url);
  if (isOpening && !wasOpening) {
    passes.push({ requests: 0, bytes: 0, unzipped: 0 });
    if (isBusy) replaceOne();
  }
  wasOpening = isOpening;

  const { body, next } = replyTo(new URL(url, 'http://nomad'));
  const text = Buffer.from(JSON.stringify(body ?? 'the stand-in has no such reply'));
  const zips = headers['accept-encoding']?.includes('gzip');
  const bytes = zips ? gzipSync(text, { level: 1 }) : text;
  const pass = passes.at(-1);
  pass.requests++;
  pass.bytes += bytes.length;
  pass.unzipped += text.length;
  response.writeHead(body ? 200 : 500, {
    'x-nomad-index': index,
    'x-nomad-knownleader': 'true',
    'x-nomad-lastcontact': '0',
    ...(next && { 'x-nomad-nexttoken': next }),
    ...(zips && { 'content-encoding': 'gzip' }),
  });
  response.end(bytes);
}).listen(4646, '127.0.0.1');
