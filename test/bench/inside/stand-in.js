// stand-in.js FILE [SOCKET]: answers from FILE, by path, on 127.0.0.1:4646 and a Unix socket. /counts tells what was asked.
// After /vary, no reply is the same as the one before it.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';

const LEADER = { 'x-nomad-index': '1000000', 'x-nomad-knownleader': 'true', 'x-nomad-lastcontact': '0' };
const [file, socket] = process.argv.slice(2);
const replies = new Map(
  Object.entries(JSON.parse(readFileSync(file, 'utf8'))).map(([path, { body, headers }]) => [
    path,
    { bytes: Buffer.from(JSON.stringify(body)), headers: { ...LEADER, ...headers } },
  ]),
);
const counts = { requests: 0, bytes: 0 };
let varies = false;

function answer({ url, socket: { localPort } }, response) {
  if (url === '/counts') return response.end(JSON.stringify(counts));
  if (url === '/vary') return response.end(String((varies = true)));
  if (url.startsWith('/events')) return response.flushHeaders();
  // A blocking query is never answered, so each pass has to read and parse the list itself.
  if (url.includes('index=')) return undefined;
  const { bytes, headers } = replies.get(url) ?? replies.get(url.split('?')[0]) ?? {};
  if (localPort) Object.assign(counts, { requests: counts.requests + 1, bytes: counts.bytes + (bytes?.length ?? 0) });
  response.writeHead(bytes ? 200 : 500, headers);
  if (varies) response.write(' '.repeat(counts.requests));
  response.end(bytes);
}

if (socket) createServer(answer).listen(socket);
createServer(answer).listen(4646, '127.0.0.1');
