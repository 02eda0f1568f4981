// replay.js FILE [SERVER]: stands in for a server on 127.0.0.1:4747, with the recorded replies to GETs in FILE, by path.
// Other requests go to the real SERVER, or get a 404. Every write is printed.
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';

const LEADER = { 'x-nomad-index': '1', 'x-nomad-knownleader': 'true', 'x-nomad-lastcontact': '0' };
const [file, server] = process.argv.slice(2);

createServer(({ method, url }, response) => {
  if (method !== 'GET') console.log(method, url);
  const reply = method === 'GET' && JSON.parse(readFileSync(file, 'utf8'))[url];
  if (reply) return response.writeHead(200, LEADER).end(JSON.stringify(reply));
  if (!server) return response.writeHead(404).end();
  request(server + url, { method }, (real) => real.pipe(response.writeHead(real.statusCode, real.headers))).end();
}).listen(4747, '127.0.0.1');
