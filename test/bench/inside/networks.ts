// networks.ts add BACKEND COUNT | del: makes networks and prints them, or runs the CNI plugins' DEL on each.
import { execFile } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { attach, call, pluginsOf } from '../../lab/cni.ts';
import type { RunOptions } from '../../lab/lab-host.ts';
import { nativeRules, type Network } from '../networks.ts';

const CACHE = '/var/lib/cni/results';

const here = {
  async run([program, ...args]: string[], { env, input }: RunOptions = {}) {
    const running = promisify(execFile)(program, args, { env: { ...process.env, ...env }, maxBuffer: 2 ** 28 });
    running.child.stdin!.on('error', () => undefined).end(input);
    return (await running).stdout;
  },
  write(path: string, text: string) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  },
};

const sha512 = (text: string) => createHash('sha512').update(text).digest('hex');
const addressOf = (n: number) => `172.26.${64 + ((n + 2) >> 8)}.${(n + 2) & 255}`;
const cacheOf = ({ id }: Network) => `${CACHE}/nomad-${id}-eth0`;
const leaseOf = ({ addresses }: Network) => `/var/lib/cni/networks/nomad/${addresses[0]}`;

/** What differs between two networks: the ID, the plugins' hashes of it, the address and the port. */
function partsOf({ id, addresses, port }: Network): string[] {
  const [chain, comment] = [sha512(`nomad${id}`), sha512(`eth0:${id}`)];
  return [id, chain.slice(0, 24), chain.slice(0, 21), comment.slice(0, 16), addresses[0], String(port)];
}

function copier(first: Network) {
  const from = partsOf(first);
  const part = new RegExp(`\\b(?:${from.join('|').replaceAll('.', '\\.')})\\b`, 'g');
  return (text: string, to: Network) => {
    const parts = partsOf(to);
    return text.replace(part, (found) => parts[from.indexOf(found)]);
  };
}

/** A namespace with an interface on a bridge. It gets no IPv6 address, since each would greet all the others at once. */
async function plug(networks: Network[]) {
  // A bridge has 1,023 ports.
  const bridgeOf = (n: number) => (n < 1000 ? 'nomad' : `nomad${Math.floor(n / 1000)}`);
  const bridges = new Set(networks.map((_, n) => bridgeOf(n)).filter((name) => !existsSync(`/sys/class/net/${name}`)));
  const commands = networks.flatMap(({ id }, n) => [
    `netns add ${id}`,
    `link add veth${id.slice(0, 8)} up master ${bridgeOf(n)} type veth peer name eth0 netns ${id}`,
  ]);
  const input = [...[...bridges].map((name) => `link add ${name} up type bridge`), ...commands].join('\n');
  await here.run(['ip', '-batch', '-'], { input });
  const inside = String.raw`while read -r id address; do
    nsenter --net="/run/netns/$id" ip -batch - <<<"link set eth0 addrgenmode none
      address add $address/20 broadcast + dev eth0
      link set eth0 up
      route add default via 172.26.64.1"
  done`;
  await here.run(['bash', '-ec', inside], {
    input: networks.map(({ id, addresses }) => `${id} ${addresses[0]}\n`).join(''),
  });
}

/** The real plugins make the first network, and the others are copies: each ADD reads the whole firewall a dozen times. */
async function add(count: number, nftables: boolean) {
  const all = Array.from({ length: count }, (_, n) => ({
    id: randomUUID(),
    addresses: [addressOf(n)],
    port: 20000 + n,
  }));
  const [first, ...others] = all;
  await attach(here, { id: first.id, address: first.addresses[0], ports: [{ hostPort: first.port }], nftables });
  const copy = copier(first);
  const copies = (lines: string[]) => {
    const own = lines.filter((line) => copy(line, others[0]) !== line);
    return others.flatMap((other) => own.map((line) => copy(line, other)));
  };

  await plug(others);
  for (const pathOf of [cacheOf, leaseOf]) {
    const text = readFileSync(pathOf(first), 'utf8');
    for (const other of others) writeFileSync(pathOf(other), copy(text, other));
  }
  const saved = (await here.run(['iptables-save'])).replace(/\[\d+:\d+\]/g, '[0:0]');
  const tables = [...saved.matchAll(/^(\*\w+)\n([^]*?)\nCOMMIT/gm)];
  const input = tables.flatMap(([, table, lines]) => [table, ...copies(lines.split('\n')), 'COMMIT\n']).join('\n');
  await here.run(['iptables-restore', '--noflush'], { input });
  if (nftables) {
    const rules = (await nativeRules(here)).map((rule) =>
      JSON.stringify({ add: { rule: { ...rule, handle: undefined } } }),
    );
    await here.run(['nft', '-j', '-f', here.write('/run/tmp/rules.json', `{"nftables":[${copies(rules).join()}]}`)]);
  }
  console.log(JSON.stringify(all));
}

async function del() {
  for (const name of readdirSync(CACHE)) {
    const { containerId: id, result } = JSON.parse(readFileSync(`${CACHE}/${name}`, 'utf8'));
    for (const plugin of pluginsOf({}).reverse())
      await call(here, 'DEL', plugin, { id, ports: [{ hostPort: 1 }] }, result);
    await here.run(['ip', 'netns', 'delete', id]);
    rmSync(`${CACHE}/${name}`);
  }
}

const [verb, backend, count] = process.argv.slice(2);
await (verb === 'add' ? add(Number(count), backend === 'nftables') : del());
