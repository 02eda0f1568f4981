import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { afterEach, expect, test } from '@jest/globals';
import { complaintOf, dockerClient } from '../../../../pkg/collector/docker/client.ts';
import { Engine } from '../../../../pkg/collector/docker/engine.ts';
import type { Terms } from '../../../../pkg/collector/exchange.ts';
import { hostAt } from '../../../../pkg/host/host.ts';
import { scratch } from '../../scratch.ts';
import { serving } from '../../source/given.ts';

const infoAt = (address: string, terms: Partial<Terms> = {}, env = {}) =>
  dockerClient(address, hostAt(scratch), env)((docker) => docker.info(), { timeoutMs: 20_000, ...terms });
const ask = (answer: RequestListener, terms?: Partial<Terms>) => serving(answer, (address) => infoAt(address, terms));

afterEach(() => {
  delete process.env.DOCKER_HOST;
  delete process.env.DOCKER_CERT_PATH;
});

test("a reply comes with its headers, and a refusal with Docker's message", async () => {
  const reply = await ask((_, response) => response.writeHead(200, { date: 'today' }).end('{"ID":"a"}'));
  expect(reply).toMatchObject({ status: 200, headers: { date: 'today' }, value: { ID: 'a' } });
  expect(complaintOf(await ask((_, response) => response.writeHead(404).end('{"message":"gone"}')))).toBe('gone');
  expect(complaintOf(await ask((_, response) => response.writeHead(404).end('gone\n')))).toBe('"gone"');
});

test('a redirect is not followed', async () => {
  let requests = 0;
  const { status } = await serving(
    (_, response) => (requests++, response.end('{}')),
    (other) => ask((_, response) => response.writeHead(302, { location: `http://${other}/info` }).end()),
  );
  expect([status, requests]).toEqual([302, 0]);
});

test.each<[string, RequestListener]>([
  ['never begins', () => undefined],
  ['stops halfway', (_, response) => response.write('[')],
])('a reply that %s ends at the timeout, or when the caller gives up', async (_, answer) => {
  await expect(ask(answer, { timeoutMs: 200 })).rejects.toThrow('no answer within 0.2s');
  await expect(ask(answer, { signal: AbortSignal.timeout(200) })).rejects.toThrow('aborted');
});

test('nothing is sent once the caller has given up', async () => {
  let requests = 0;
  await expect(ask((_, response) => (requests++, response.end()), { signal: AbortSignal.abort() })).rejects.toThrow(
    'aborted',
  );
  expect(requests).toBe(0);
});

test('a reply that is cut off, or is larger than 128 MiB, is an error', async () => {
  await expect(ask((_, response) => response.write('[]', () => response.destroy()))).rejects.toThrow('aborted');
  const megabytes = Array<Buffer>(300).fill(Buffer.alloc(2 ** 20));
  await expect(ask((_, response) => Readable.from(megabytes).pipe(response))).rejects.toThrow('larger than 128 MiB');
});

test('an error body that dockerode cannot print fails only that call', async () => {
  await expect(ask((_, response) => response.writeHead(500).end('{"toString":1}'))).rejects.toThrow();
});

test("a socket is found under the host's root, whatever DOCKER_HOST says about another engine", async () => {
  Object.assign(process.env, { DOCKER_HOST: 'tcp://127.0.0.1:1', DOCKER_CERT_PATH: `${scratch}/none` });
  symlinkSync('/real.sock', `${scratch}/link.sock`);
  const server = createServer((_, response) => response.end('{"ID":"a"}')).listen(`${scratch}/real.sock`);
  await once(server, 'listening');
  expect((await infoAt('unix:///link.sock').finally(() => server.close())).value).toEqual({ ID: 'a' });
});

test('DOCKER_TLS sends a certificate, and DOCKER_TLS_VERIFY also checks that of the engine', async () => {
  const DOCKER_CERT_PATH = `${scratch}/certs`;
  mkdirSync(DOCKER_CERT_PATH);
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=another -keyout key.pem -out cert.pem';
  execFileSync('openssl', request.split(' '), { cwd: DOCKER_CERT_PATH, stdio: 'ignore' });
  copyFileSync(`${DOCKER_CERT_PATH}/cert.pem`, `${DOCKER_CERT_PATH}/ca.pem`);
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(`${DOCKER_CERT_PATH}/${name}.pem`));
  const server = createTlsServer({ key, cert, ca: cert, requestCert: true }, (_, response) => response.end('{}'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = `tcp://127.0.0.1:${(server.address() as AddressInfo).port}`;
  try {
    expect((await infoAt(address, {}, { DOCKER_CERT_PATH, DOCKER_TLS: '1' })).status).toBe(200);
    await expect(infoAt(address, {}, { DOCKER_CERT_PATH, DOCKER_TLS_VERIFY: '1' })).rejects.toThrow('does not match');
  } finally {
    server.close();
  }
});

test("an engine's event wakes the agent", async () => {
  const stop = new AbortController();
  let asked = '';
  await serving(
    ({ url = '' }, response) => ((asked = decodeURIComponent(url)), response.write('{}\n')),
    (address) => {
      process.env.DOCKER_HOST = address;
      return new Promise<void>((wake) => new Engine(hostAt(scratch)).watch(wake, stop.signal)).then(() => stop.abort());
    },
  );
  expect(asked).toContain('/events?filters={"type":["container"]');
});
