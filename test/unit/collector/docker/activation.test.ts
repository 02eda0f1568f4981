import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import { expect, test } from '@jest/globals';
import { wouldStartDocker } from '../../../../pkg/collector/docker/activation.ts';
import { dockerClient } from '../../../../pkg/collector/docker/client.ts';
import { Engine } from '../../../../pkg/collector/docker/engine.ts';
import { hostAt } from '../../../../pkg/host/host.ts';
import { scratch } from '../../scratch.ts';

const SOCKET = '/run/docker.sock';

/** The files of a host on which systemd listens for a dockerd that is not running. */
function laidOut() {
  const root = mkdtempSync(`${scratch}/`);
  const at = (path: string) => (mkdirSync(dirname(root + path), { recursive: true }), root + path);
  writeFileSync(at('/usr/sbin/dockerd'), '');
  writeFileSync(at(SOCKET), '');
  symlinkSync('/run', at('/var/run'));
  writeFileSync(at('/proc/1/net/unix'), `000000000f37aed5: 00000002 00000000 00010000 0001 01  3299 ${SOCKET}\n`);
  symlinkSync('socket:[3299]', at('/proc/1/fd/40'));
  const startDocker = (pid: number) => {
    symlinkSync('/usr/sbin/dockerd (deleted)', at(`/proc/${pid}/exe`));
    symlinkSync('socket:[3299]', at(`/proc/${pid}/fd/4`));
  };
  return { at, startDocker, host: hostAt(root), wouldStart: wouldStartDocker(hostAt(root)) };
}

test('a connection would start Docker before it runs and from when it begins to shut down', () => {
  const { at, startDocker, wouldStart } = laidOut();
  expect(wouldStart(SOCKET)).toBe(true);
  startDocker(700);
  expect([wouldStart(SOCKET), wouldStart(SOCKET)]).toEqual([false, false]);
  rmSync(at('/proc/700/fd/4'));
  expect(wouldStart(SOCKET)).toBe(true);
  startDocker(800);
  expect(wouldStart(SOCKET)).toBe(false);
});

test.each(['/proc/1/fd/40', '/usr/sbin/dockerd', SOCKET])('without %s, a connection starts no Docker', (path) => {
  const { at, wouldStart } = laidOut();
  rmSync(at(path));
  expect(wouldStart(SOCKET)).toBe(false);
});

test("another socket, such as Podman's behind a link, may start its service", () => {
  expect(laidOut().wouldStart('/run/podman/podman.sock')).toBe(false);
});

test('the client does not connect until Docker runs', async () => {
  const { at, startDocker, host } = laidOut();
  rmSync(at(SOCKET));
  let connections = 0;
  const server = createServer((_, response) => response.setHeader('connection', 'close').end('{}'));
  await once(server.on('connection', () => connections++).listen(at(SOCKET)), 'listening');
  const client = dockerClient('unix:///var/run/docker.sock', host, {});
  const ask = () => client((docker) => docker.info(), { timeoutMs: 20_000 });
  try {
    await expect(ask()).rejects.toThrow('Docker is stopped');
    expect(connections).toBe(0);
    startDocker(700);
    expect((await ask()).status).toBe(200);
  } finally {
    server.close();
  }
});

test('a stopped Docker is absent only if it has never been used', () => {
  const { at, host } = laidOut();
  expect(new Engine(host).isAbsent([])).toBe(true);
  mkdirSync(at('/var/lib/docker/containers'));
  expect(new Engine(host).isAbsent([])).toBe(false);
});
