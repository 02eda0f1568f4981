import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Engine } from '../../../../pkg/collector/docker/engine.ts';
import { hostAt } from '../../../../pkg/host/host.ts';

test.each([
  { engine: 'that says it is in no swarm', swarm: 'inactive', NodeID: '', asked: ['/_ping'] },
  { engine: 'that is a worker', swarm: 'active/worker', NodeID: 'n1', asked: ['/_ping', '/info'] },
  { engine: 'before Docker 23, in a swarm', swarm: undefined, NodeID: 'n1', asked: ['/_ping', '/info'] },
  { engine: 'before Docker 23, in no swarm', swarm: undefined, NodeID: '', asked: ['/_ping', '/info'] },
])('an engine $engine is recognised', async ({ swarm, NodeID, asked }) => {
  const root = mkdtempSync(join(tmpdir(), 'allocgc-'));
  mkdirSync(`${root}/var/run`, { recursive: true });
  const paths: unknown[] = [];
  const server = createServer(({ url }, response) => {
    paths.push(url);
    if (url === '/_ping') response.writeHead(200, swarm ? { swarm } : {}).end('OK');
    else response.end(JSON.stringify({ Swarm: { NodeID } }));
  });
  await once(server.listen(`${root}/var/run/docker.sock`), 'listening');
  try {
    expect([await new Engine(hostAt(root)).isInSwarm(), paths]).toEqual([NodeID !== '', asked]);
  } finally {
    server.close();
    rmSync(root, { recursive: true });
  }
});
