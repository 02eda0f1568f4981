// counting-proxy.js SERVER PORT: passes requests from 127.0.0.1:PORT to the real SERVER. `/counts` tells what has passed.
import { createServer, request } from 'node:http';
import { gunzipSync } from 'node:zlib';

const [server, port] = process.argv.slice(2);
const sockets = new Set();
const paths = [];
/** What compression has saved. */
let saved = 0;

function counts() {
  const bytes = [...sockets].reduce((sum, socket) => sum + socket.bytesRead + socket.bytesWritten, 0);
  return JSON.stringify({ paths, bytes, plainBytes: bytes + saved });
}

createServer(({ method, url, headers, socket }, response) => {
  if (url === '/counts') return response.end(counts());
  sockets.add(socket);
  paths.push(url);
  const sent = request(server + url, { method, headers, agent: false }, async (real) => {
    const body = Buffer.concat(await real.toArray());
    if (real.headers['content-encoding'] === 'gzip') saved += gunzipSync(body).length - body.length;
    response.writeHead(real.statusCode, real.headers).end(body);
  });
  sent.on('error', () => response.destroy()).end();
  response.on('close', () => sent.destroy());
}).listen(port, '127.0.0.1');
