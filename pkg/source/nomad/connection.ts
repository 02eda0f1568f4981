import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { checkedToken, readToken } from '../../host/token.ts';
import { messageOf } from '../../model/verdict.ts';

export interface Connection {
  /** With no credentials in it, and no slash at its end. */
  readonly address: string;
  readonly socketPath?: string;
  readonly region?: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly tls: Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;
}

type Variable = (name: string) => string | undefined;

/** Reads the `NOMAD_*` variables as the Nomad CLI does. Every mistake is one line that names the variable. */
export function readConnection(env: NodeJS.ProcessEnv, tokenFile?: string): Connection {
  const variable: Variable = (name) => env[name]?.trim() || undefined;
  const url = parseAddress(variable('NOMAD_ADDR') ?? 'http://127.0.0.1:4646');
  const given = variable('NOMAD_TOKEN');
  const token = tokenFile ? readToken(tokenFile, '--nomad-token-file') : given && checkedToken(given, 'NOMAD_TOKEN');
  const inUrl = url.username ? decodeURIComponent(`${url.username}:${url.password}`) : undefined;
  const basic = variable('NOMAD_HTTP_AUTH') ?? inUrl;
  const encoded = basic && Buffer.from(basic.includes(':') ? basic : `${basic}:`).toString('base64');
  return {
    address: url.protocol === 'unix:' ? 'http://localhost' : url.origin + url.pathname.replace(/\/+$/, ''),
    socketPath: url.protocol === 'unix:' ? decodeURIComponent(url.pathname) : undefined,
    region: variable('NOMAD_REGION'),
    headers: {
      ...(token && { 'x-nomad-token': token }),
      ...(encoded && { authorization: `Basic ${encoded}` }),
    },
    tls: readTls(variable),
  };
}

function parseAddress(text: string): URL {
  const url = URL.parse(text);
  if (url && ['http:', 'https:', 'unix:'].includes(url.protocol)) return url;
  const shown = text.replace(/[^/]*@/, '');
  throw new Error(`NOMAD_ADDR: "${shown}" is not an address such as http://127.0.0.1:4646`);
}

function readTls(variable: Variable): Connection['tls'] {
  const [caFile, caPath] = [variable('NOMAD_CACERT'), variable('NOMAD_CAPATH')];
  const [certFile, keyFile] = [variable('NOMAD_CLIENT_CERT'), variable('NOMAD_CLIENT_KEY')];
  if (!certFile !== !keyFile) throw new Error('NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY must be set together');

  const skip = variable('NOMAD_SKIP_VERIFY') ?? 'false';
  if (!/^(1|0|t|f|true|false)$/i.test(skip)) throw new Error(`NOMAD_SKIP_VERIFY: "${skip}" is neither true nor false`);

  const cert = certFile && loaded('NOMAD_CLIENT_CERT', certFile, certificate);
  const key = keyFile && loaded('NOMAD_CLIENT_KEY', keyFile, privateKey);
  if (cert && key && !new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) {
    throw new Error(`NOMAD_CLIENT_KEY: ${keyFile} is not the key of ${certFile}`);
  }
  const ca = caFile
    ? loaded('NOMAD_CACERT', caFile, certificate)
    : caPath && loaded('NOMAD_CAPATH', caPath, certificatesIn);
  return { ca, cert, key, servername: variable('NOMAD_TLS_SERVER_NAME'), rejectUnauthorized: !/^[1t]/i.test(skip) };
}

function loaded<T>(name: string, path: string, load: (path: string) => T): T {
  try {
    return load(path);
  } catch (error) {
    throw new Error(`${name}: cannot use ${path}: ${messageOf(error)}`, { cause: error });
  }
}

function pem(path: string, what: string, check: (text: string) => unknown): string {
  const text = new TextDecoder().decode(readFileSync(path));
  try {
    check(text);
  } catch {
    throw new Error(`it is not ${what} in PEM form`);
  }
  return text;
}

const certificate = (path: string): string => pem(path, 'a certificate', (text) => new X509Certificate(text));
const privateKey = (path: string): string => pem(path, 'an unencrypted private key', createPrivateKey);

function certificatesIn(directory: string): string[] {
  const texts = readdirSync(directory, { withFileTypes: true })
    .filter((entry) => !entry.isDirectory() && !entry.name.startsWith('..'))
    .map(({ name }) => readFileSync(join(directory, name), 'utf8'))
    .filter((text) => text.includes('-----BEGIN CERTIFICATE-----'));
  if (texts.length === 0) throw new Error('it contains no certificate in PEM form');
  return texts;
}
