import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';
import { blindness } from '../model/source.ts';
import { printable } from '../model/text.ts';
import { messageOf } from '../model/verdict.ts';
import type { Listener } from '../reconcile/reconciler.ts';
import type { PassResult } from '../reconcile/source-planner.ts';
import { asList, renderJson } from './json.ts';
import { leaksOf } from './leak.ts';

export const NO_PASS_YET = 'no pass has ended yet';

interface Page {
  readonly status: number;
  readonly body: string;
  readonly type?: string;
}

type Route = () => Page | Promise<Page>;

export interface Routes {
  readonly server: Server;
  /** Without `/leaks`, which names workloads. */
  readonly metricsServer: Server;
  readonly listener: Listener;
  /** For a controller between passes: it has no leaks to show, and is ready unless there is a `trouble`. */
  idle(trouble?: string): void;
}

/** The read-only routes. They answer from the last observation, and never wait for a pass. */
export function createRoutes(node: string, registry: Registry): Routes {
  let last: PassResult | undefined;
  let trouble: string | undefined = NO_PASS_YET;

  const routes: [string, Route][] = [
    ['/metrics', async () => ({ status: 200, body: await registry.metrics(), type: registry.contentType })],
    ['/healthz', () => ({ status: 200, body: 'ok\n' })],
    ['/readyz', () => (trouble ? { status: 503, body: `${printable(trouble)}\n` } : { status: 200, body: 'ok\n' })],
  ];
  const leaks: Route = () => {
    if (!last) return { status: 503, body: `${printable(trouble ?? 'this replica is a standby')}\n` };
    const body = renderJson(asList(leaksOf(node, last.ledger, last.ledger.collected)));
    return { status: 200, body, type: 'application/json' };
  };

  const listener: Listener = {
    planned(passResult) {
      last = passResult;
      trouble = passResult.answers.map(blindness).find(Boolean)?.message;
    },
    passed(result) {
      if (result instanceof Error) trouble = result.message;
    },
  };
  const idle = (why?: string): void => {
    [last, trouble] = [undefined, why];
  };
  return {
    server: serve(new Map([...routes, ['/leaks', leaks]])),
    metricsServer: serve(new Map(routes)),
    listener,
    idle,
  };
}

function serve(routes: ReadonlyMap<string, Route>): Server {
  const pageFor = async (method = '', url = ''): Promise<Page> => {
    const route = routes.get(url.split('?')[0] ?? '');
    if (!route) return { status: 404, body: `the routes are ${[...routes.keys()].join(', ')}\n` };
    return ['GET', 'HEAD'].includes(method) ? route() : { status: 405, body: 'only GET and HEAD are allowed\n' };
  };

  return createServer((request, response) => {
    void pageFor(request.method, request.url)
      .catch((error: unknown): Page => ({ status: 500, body: `${messageOf(error)}\n` }))
      .then(({ status, body, type = 'text/plain; charset=utf-8' }) =>
        response.writeHead(status, { 'content-type': type, allow: 'GET, HEAD' }).end(body),
      );
  });
}

export async function listen(server: Server, flag: string, address: { host?: string; port: number }): Promise<void> {
  try {
    await once(server.listen(address.port, address.host), 'listening');
  } catch (error) {
    throw new Error(`${flag}: ${messageOf(error)}`, { cause: error });
  }
}
