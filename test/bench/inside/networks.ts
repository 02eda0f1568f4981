// networks.ts add COUNT | del: makes networks with the real CNI plugins and prints them, or runs their DEL on each.
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { attach, call, pluginsOf } from '../../lab/cni.ts';
import type { RunOptions } from '../../lab/lab-host.ts';

const BATCH = 25;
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

/** Each ADD reads the whole firewall a dozen times. So each batch starts from the first one's, and the rules are joined. */
async function add(count: number) {
  // A bridge has 1,023 ports.
  const bridge = (n: number) => (n < 1000 ? 'nomad' : `nomad${Math.floor(n / 1000)}`);
  const one = async (n: number) => ({
    ...(await attach(here, { bridge: bridge(n), ports: [{ hostPort: 20000 + n }] })),
    port: 20000 + n,
  });
  const made = [await one(0)];
  const start = await here.run(['iptables-save']);
  const tables = new Map<string, Set<string>>();
  for (let limit = pLimit(3); made.length < count;) {
    const numbers = Array.from({ length: Math.min(BATCH, count - made.length) }, (_, i) => made.length + i);
    made.push(...(await limit.map(numbers, one)));
    for (const [, name, lines] of (await here.run(['iptables-save'])).matchAll(/^\*(\w+)\n([^]*?)\nCOMMIT/gm)) {
      tables.set(name, new Set([...(tables.get(name) ?? []), ...lines.replace(/\[\d+:\d+\]/g, '[0:0]').split('\n')]));
    }
    await here.run(['iptables-restore'], { input: start });
  }
  const chainsFirst = (a: string, b: string) => Number(b[0] === ':') - Number(a[0] === ':');
  const input = [...tables].map(([name, lines]) => `*${name}\n${[...lines].sort(chainsFirst).join('\n')}\nCOMMIT\n`);
  await here.run(['iptables-restore'], { input: input.join('') });
  console.log(JSON.stringify(made));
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

await (process.argv[2] === 'add' ? add(Number(process.argv[3])) : del());
