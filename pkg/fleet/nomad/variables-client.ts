import { z } from 'zod';
import type { Reply } from '../../collector/request.ts';
import { parseBody, unexpected } from '../../collector/shape.ts';
import { refusal } from '../../source/nomad/api.ts';
import type { Connection } from '../../source/nomad/connection.ts';
import { type Call, call } from '../../source/nomad/http.ts';
import { Refused } from '../refused.ts';
import { printPolicyCommand, type Role } from './policies.ts';
import type { Listed, Lock, Variables, Wait } from './variables.ts';

/** The server adds up to a sixteenth to a wait. */
const timeoutOf = (wait?: Wait): number | undefined => wait && wait.seconds * 1100 + 10_000;
/** A leader stops long before the server has waited for two TTLs, so no further delay is needed. */
const LOCK_DELAY = '1s';

const listed = z.object({ Path: z.string(), ModifyIndex: z.number(), ModifyTime: z.number() });
const variable = listed.extend({ Items: z.record(z.string(), z.string()) });
const locked = z.object({ Lock: z.object({ ID: z.string().min(1) }) });
const token = z.object({ Name: z.string(), AccessorID: z.string() });

const listedOf = ({ Path, ModifyIndex, ModifyTime }: z.infer<typeof listed>): Listed => ({
  path: Path,
  index: ModifyIndex,
  modifiedAt: Math.floor(ModifyTime / 1e6),
});

const lockOf = ({ id, ttlMs }: Partial<Lock> & Pick<Lock, 'ttlMs'>): object => ({
  ID: id,
  TTL: `${ttlMs}ms`,
  LockDelay: LOCK_DELAY,
});

function indexOf({ headers }: Reply, what: string): number {
  const index = Number(headers['x-nomad-index']);
  if (Number.isInteger(index)) return index;
  throw unexpected(what, 'the reply has no X-Nomad-Index');
}

/** @param role names the policy that a refusal recommends */
export function variablesClient(connection: () => Connection, namespace: string, role: Role = 'agent'): Variables {
  const printPolicy = printPolicyCommand(role, namespace);
  const at = (route: string, query: Record<string, string | number | undefined> = {}, wait?: Wait): string => {
    const all = { namespace, ...query, index: wait?.after, wait: wait && `${wait.seconds}s` };
    const given = Object.entries(all).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
    return `/v1/${route}?${new URLSearchParams(Object.fromEntries(given) as Record<string, string>).toString()}`;
  };

  /** @param isAnswer says whether a reply other than a success is an answer too */
  async function ask(deed: string, right: string, request: Call, isAnswer?: (reply: Reply) => boolean): Promise<Reply> {
    const reply = await call(connection, request);
    if (reply.status < 300 || isAnswer?.(reply)) return reply;
    if (reply.status === 409) throw new Refused('conflict', `cannot ${deed}: someone else has changed or locked it`);
    const error = refusal(reply, deed, right, { isAnonymous: !('x-nomad-token' in connection().headers), printPolicy });
    // After a server's error, a write may still have happened.
    throw reply.status < 500 ? new Refused(reply.status === 404 ? 'not-found' : 'other', error.message) : error;
  }

  const rightTo = (capability: string): string => `${capability} on that variable in the namespace ${namespace}`;
  const put = (
    verb: string,
    path: string,
    query: Parameters<typeof at>[1],
    body: object,
    signal?: AbortSignal,
  ): Promise<Reply> =>
    ask(`${verb} ${path}`, rightTo('write'), {
      method: 'PUT',
      path: at(`var/${path}`, query),
      body: JSON.stringify(body),
      signal,
    });

  return {
    async read({ path, wait }, signal) {
      const request = { path: at(`var/${path}`, {}, wait), signal, timeoutMs: timeoutOf(wait) };
      const isAbsent = ({ status, body }: Reply): boolean => status === 404 && body.includes('variable not found');
      const reply = await ask(`read ${path}`, rightTo('read'), request, isAbsent);
      const found = isAbsent(reply) ? undefined : parseBody(variable, reply.body, path);
      return { index: indexOf(reply, path), variable: found && { items: found.Items, ...listedOf(found) } };
    },
    async list({ prefix, wait, stale }, signal) {
      const query = { prefix, stale: stale ? 'true' : undefined };
      const request = { path: at('vars', query, wait), signal, timeoutMs: timeoutOf(wait), gzip: true };
      const reply = await ask(`list ${prefix}`, rightTo('list'), request);
      return { index: indexOf(reply, prefix), listed: parseBody(z.array(listed), reply.body, prefix).map(listedOf) };
    },
    async write({ path, items, cas, lock }, signal) {
      const { body } = await put('write', path, { cas }, { Items: items, Lock: lock && { ID: lock.id } }, signal);
      return listedOf(parseBody(listed, body, path));
    },
    delete: ({ path, cas }, signal) =>
      ask(`delete ${path}`, rightTo('destroy'), { method: 'DELETE', path: at(`var/${path}`, { cas }), signal }),
    async acquire({ path, items, ttlMs }, signal) {
      const { body } = await put(
        'lock',
        path,
        { 'lock-acquire': '' },
        { Items: items, Lock: lockOf({ ttlMs }) },
        signal,
      );
      return { id: parseBody(locked, body, `the lock of ${path}, which needs Nomad 1.7 or later`).Lock.ID, ttlMs };
    },
    renew: ({ path, lock }, signal) =>
      put('renew the lock of', path, { 'lock-renew': '' }, { Lock: lockOf(lock) }, signal),
    release: ({ path, lock }, signal) => put('unlock', path, { 'lock-release': '' }, { Lock: lockOf(lock) }, signal),
    async hasNode(id, signal) {
      const isAbsent = ({ status, body }: Reply): boolean => status === 404 && body.includes('node not found');
      return !isAbsent(
        await ask(`read node ${id}`, 'node:read', { path: `/v1/node/${encodeURIComponent(id)}`, signal }, isAbsent),
      );
    },
    async whoAmI(_, signal) {
      const { status, body } = await call(connection, { path: '/v1/acl/token/self', signal });
      const { Name, AccessorID } = status === 200 ? parseBody(token, body, 'the token') : { Name: '', AccessorID: '' };
      // From Nomad 1.10.1, there is a made-up token while ACLs are off.
      return AccessorID === '' || AccessorID === 'acls-disabled' ? undefined : Name || AccessorID;
    },
  };
}
