// replay.js FILE [SERVER]: stands in for a server on 127.0.0.1:4747, with the recorded replies in FILE, by path.
// Other requests go to the real SERVER. A write that FILE answers is printed, and its reply becomes the new FILE.
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';

const LEADER = { 'x-nomad-index': '1', 'x-nomad-knownleader': 'true', 'x-nomad-lastcontact': '0' };
const [file, server] = process.argv.slice(2);

createServer(({ method, url }, response) => {
  const reply = JSON.parse(readFileSync(file, 'utf8'))[url];
  if (reply && method !== 'GET') {
    console.log(method, url);
    writeFileSync(file, JSON.stringify(reply));
  }
  if (reply || !server) return response.writeHead(reply ? 200 : 500, LEADER).end(JSON.stringify(reply));
  request(server + url, { method }, (real) => real.pipe(response.writeHead(real.statusCode, real.headers))).end();
}).listen(4747, '127.0.0.1');
