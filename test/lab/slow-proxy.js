// slow-proxy.js SERVER MS: passes requests from 127.0.0.1:4848 to the real SERVER, and holds each reply back for MS.
import { createServer, request } from 'node:http';

const [server, ms] = process.argv.slice(2);

createServer(({ method, url, headers }, response) => {
  const forward = (real) => real.pipe(response.writeHead(real.statusCode, real.headers));
  request(server + url, { method, headers }, (real) => setTimeout(forward, url === '/v1/status/leader' ? 0 : ms, real))
    .on('error', () => response.destroy())
    .end();
}).listen(4848, '127.0.0.1');
