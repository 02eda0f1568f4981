import { checkedToken, readToken } from '../../host/token.ts';
import { basicAuth, isTrue, readTls, type Tls, variablesOf } from '../credentials.ts';

export interface ConsulConnection {
  /** With no credentials in it, and no slash at its end. */
  readonly address: string;
  readonly socketPath?: string;
  /** Consul Enterprise only. */
  readonly namespace?: string;
  readonly partition?: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly tls: Tls;
}

/** Whether the operator has named a Consul agent, or given a token for one. */
export const isConsulConfigured = (env: NodeJS.ProcessEnv): boolean =>
  ['CONSUL_HTTP_ADDR', 'CONSUL_HTTP_TOKEN', 'CONSUL_HTTP_TOKEN_FILE'].some(variablesOf(env));

/** Reads the `CONSUL_*` variables as the Consul CLI does. Every mistake is one line that names the variable. */
export function readConsulConnection(env: NodeJS.ProcessEnv): ConsulConnection {
  const variable = variablesOf(env);
  const url = parseAddress(
    variable('CONSUL_HTTP_ADDR') ?? '127.0.0.1:8500',
    isTrue(variable, 'CONSUL_HTTP_SSL', false),
  );
  const [file, given] = [variable('CONSUL_HTTP_TOKEN_FILE'), variable('CONSUL_HTTP_TOKEN')];
  const token = file ? readToken(file, 'CONSUL_HTTP_TOKEN_FILE') : given && checkedToken(given, 'CONSUL_HTTP_TOKEN');
  const isSocket = url.protocol === 'unix:';
  return {
    address: isSocket ? 'http://localhost' : url.origin + url.pathname.replace(/\/+$/, ''),
    socketPath: isSocket ? decodeURIComponent(url.host + url.pathname) : undefined,
    namespace: variable('CONSUL_NAMESPACE'),
    partition: variable('CONSUL_PARTITION'),
    headers: { ...(token && { 'x-consul-token': token }), ...basicAuth(variable('CONSUL_HTTP_AUTH'), url) },
    tls: { ...readTls(variable, 'CONSUL'), rejectUnauthorized: isTrue(variable, 'CONSUL_HTTP_SSL_VERIFY', true) },
  };
}

/** The scheme may be left out. Once TLS has been asked for, `http://` does not turn it off. */
function parseAddress(text: string, wantsTls: boolean): URL {
  const full = text.includes('://') ? text : `http://${text}`;
  const url = URL.parse(wantsTls ? full.replace(/^http:/i, 'https:') : full);
  if (url && (['http:', 'https:'].includes(url.protocol) || (url.protocol === 'unix:' && url.pathname))) return url;
  const shown = text.replace(/[^/]*@/, '');
  throw new Error(`CONSUL_HTTP_ADDR: "${shown}" is not an address such as 127.0.0.1:8500`);
}
