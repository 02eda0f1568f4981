// The variables that the Nomad and Consul CLIs read in the same way. Every mistake is one line that names the variable.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { messageOf } from '../model/verdict.ts';

export type Tls = Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;

type Variable = (name: string) => string | undefined;

export const variablesOf =
  (env: NodeJS.ProcessEnv): Variable =>
  (name) =>
    env[name]?.trim() || undefined;

export function isTrue(variable: Variable, name: string, otherwise: boolean): boolean {
  const text = variable(name) ?? String(otherwise);
  if (!/^(1|0|t|f|true|false)$/i.test(text)) throw new Error(`${name}: "${text}" is neither true nor false`);
  return /^[1t]/i.test(text);
}

/** The header for `user[:password]`, or else for the user in the address. */
export function basicAuth(given: string | undefined, url: URL): { authorization?: string } {
  const basic = given ?? (url.username ? decodeURIComponent(`${url.username}:${url.password}`) : undefined);
  if (!basic) return {};
  return { authorization: `Basic ${Buffer.from(basic.includes(':') ? basic : `${basic}:`).toString('base64')}` };
}

export function readTls(variable: Variable, tool: 'NOMAD' | 'CONSUL'): Tls {
  const [caFile, caPath] = [variable(`${tool}_CACERT`), variable(`${tool}_CAPATH`)];
  const [certFile, keyFile] = [variable(`${tool}_CLIENT_CERT`), variable(`${tool}_CLIENT_KEY`)];
  if (!certFile !== !keyFile) throw new Error(`${tool}_CLIENT_CERT and ${tool}_CLIENT_KEY must be set together`);

  const cert = certFile && loaded(`${tool}_CLIENT_CERT`, certFile, certificate);
  const key = keyFile && loaded(`${tool}_CLIENT_KEY`, keyFile, privateKey);
  if (cert && key && !new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) {
    throw new Error(`${tool}_CLIENT_KEY: ${keyFile} is not the key of ${certFile}`);
  }
  const ca = caFile
    ? loaded(`${tool}_CACERT`, caFile, certificate)
    : caPath && loaded(`${tool}_CAPATH`, caPath, certificatesIn);
  return { ca, cert, key, servername: variable(`${tool}_TLS_SERVER_NAME`) };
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
