// Runs each command of a checkout, and lists its flags, exit status, JSON fields, routes and metrics.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fieldsOf } from './fields.ts';

const COMMAND_MS = 120_000;

type Start = ReturnType<typeof starter>;

const starter =
  (root: string, env: NodeJS.ProcessEnv) =>
  (...args: string[]) => {
    const argv = [`--import=${import.meta.resolve('tsx')}`, join(import.meta.dirname, 'simulated.ts'), ...args];
    const output = { stdout: '', stderr: '' };
    const child = execFile(process.execPath, argv, { cwd: root, env, timeout: COMMAND_MS }, (_, stdout, stderr) =>
      Object.assign(output, { stdout, stderr }),
    );
    return { child, ended: once(child, 'close').then(([status]) => ({ status, ...output })) };
  };

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function freeAddresses(): Promise<string[]> {
  const servers = [createServer(), createServer()];
  const addresses = await Promise.all(servers.map(listen));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return addresses;
}

async function listOutput(start: Start, command: string, ...args: string[]): Promise<string[]> {
  const { status, stdout, stderr } = await start(command, ...args, '--output=json').ended;
  if (!stdout) throw new Error(`allocgc ${command} printed no result: ${stderr}`);
  return [`status ${command} ${status}`, ...fieldsOf(JSON.parse(stdout)).map((field) => `json ${command} ${field}`)];
}

async function listRoutes(start: Start, command: string): Promise<string[]> {
  const [main, second] = await freeAddresses();
  const { child, ended } = start(command, `--listen=${main}`, `--metrics-listen=${second}`);
  const get = (address: string, path: string) => fetch(`http://${address}${path}`);
  const textOf = async (address: string, path: string) => (await get(address, path)).text();
  try {
    // The controller's server refuses it, so only the agent becomes ready.
    const awaited = command === 'run' ? '/readyz' : '/healthz';
    while (!(await get(second, awaited).catch(() => undefined))?.ok) {
      const early = await Promise.race([ended, sleep(100)]);
      if (early) throw new Error(`allocgc ${command} did not answer on ${awaited}: ${early.stderr}`);
    }
    const items: string[] = [];
    for (const [flag, address] of Object.entries({ '--listen': main, '--metrics-listen': second })) {
      // The page for a wrong path names the right ones.
      for (const path of (await textOf(address, '/nonsense')).match(/\/\w+/g) ?? []) {
        if ((await get(address, path)).status !== 404) items.push(`route ${command} ${flag} ${path}`);
      }
    }
    const types = (await textOf(main, '/metrics')).matchAll(/^# TYPE (.*)/gm);
    const leaks = command === 'run' ? fieldsOf(JSON.parse(await textOf(main, '/leaks'))) : [];
    return [
      ...items,
      ...[...types].map(([, nameAndType]) => `metric ${command} ${nameAndType}`),
      ...leaks.map((field) => `json /leaks ${field}`),
    ];
  } finally {
    child.kill();
    await ended;
  }
}

export async function listCommands(root: string): Promise<string[]> {
  const scratch = mkdtempSync(join(tmpdir(), 'allocgc-interface-'));
  // This stands at each address that the program would otherwise look for on the real host.
  const refusing = createServer((_, response) => response.writeHead(403).end());
  const address = await listen(refusing);
  const env = {
    PATH: process.env.PATH,
    ITEMS: join(scratch, 'items'),
    OWNERS: join(scratch, 'owners'),
    NOMAD_ADDR: `http://${address}`,
    DOCKER_HOST: `unix://${scratch}/docker.sock`,
    ALLOCGC_CONFIG: join(scratch, 'config.yaml'),
    ALLOCGC_LISTEN: address,
    ALLOCGC_STATE_DIR: scratch,
    ALLOCGC_REPORTER: 'off',
    ALLOCGC_GRACE: '0',
  };
  writeFileSync(env.ALLOCGC_CONFIG, '{}');
  const start = starter(root, env);
  try {
    const items = await listOutput(start, 'scan');
    const [id, wanted] = readFileSync(env.OWNERS, 'utf8').split(' ');
    // These two must name an owner that no ledger knows yet.
    for (const command of ['hold', 'release']) items.push(...(await listOutput(start, command, id)));
    // The agent leaves a ledger, from which the later commands know the owners' names.
    for (const command of ['run', 'controller']) items.push(...(await listRoutes(start, command)));
    items.push(...(await listOutput(start, 'explain', wanted)));
    const inTurn = [['get'], ['explain', id], ['pause'], ['resume'], ['sweep', id]];
    // With --controller, doctor leaves out its checks of the real host.
    for (const [command, ...args] of [...inTurn, ['history'], ['doctor', '--controller']]) {
      items.push(...(await listOutput(start, command, ...args)));
    }
    return [...items, ...readFileSync(env.ITEMS, 'utf8').trim().split('\n')];
  } finally {
    refusing.close();
    rmSync(scratch, { recursive: true });
  }
}
