// replay.js FILE: stands in for Nomad on 127.0.0.1:4747, with the recorded replies in FILE, by path.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';

const LEADER = { 'x-nomad-index': '1', 'x-nomad-knownleader': 'true', 'x-nomad-lastcontact': '0' };

createServer(({ url }, response) => {
  const reply = JSON.parse(readFileSync(process.argv[2], 'utf8'))[url];
  response.writeHead(reply ? 200 : 500, LEADER).end(JSON.stringify(reply));
}).listen(4747, '127.0.0.1');
