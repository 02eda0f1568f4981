import { basicAuth, isTrue, readTls, type Tls, variablesOf } from '../../collector/credentials.ts';
import { checkedToken, readToken } from '../../host/token.ts';

export interface Connection {
  /** With no credentials in it, and no slash at its end. */
  readonly address: string;
  readonly socketPath?: string;
  readonly region?: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly tls: Tls;
}

/** Reads the `NOMAD_*` variables as the Nomad CLI does. Every mistake is one line that names the variable. */
export function readConnection(env: NodeJS.ProcessEnv, tokenFile?: string): Connection {
  const variable = variablesOf(env);
  const url = parseAddress(variable('NOMAD_ADDR') ?? 'http://127.0.0.1:4646');
  const given = variable('NOMAD_TOKEN');
  const token = tokenFile ? readToken(tokenFile, '--nomad-token-file') : given && checkedToken(given, 'NOMAD_TOKEN');
  return {
    address: url.protocol === 'unix:' ? 'http://localhost' : url.origin + url.pathname.replace(/\/+$/, ''),
    socketPath: url.protocol === 'unix:' ? decodeURIComponent(url.pathname) : undefined,
    region: variable('NOMAD_REGION'),
    headers: { ...(token && { 'x-nomad-token': token }), ...basicAuth(variable('NOMAD_HTTP_AUTH'), url) },
    tls: { ...readTls(variable, 'NOMAD'), rejectUnauthorized: !isTrue(variable, 'NOMAD_SKIP_VERIFY', false) },
  };
}

function parseAddress(text: string): URL {
  const url = URL.parse(text);
  if (url && ['http:', 'https:', 'unix:'].includes(url.protocol)) return url;
  const shown = text.replace(/[^/]*@/, '');
  throw new Error(`NOMAD_ADDR: "${shown}" is not an address such as http://127.0.0.1:4646`);
}
