// The least that any reader of the fleet must do: one list, and one GET for each report. It parses only the list.
import { once } from 'node:events';
import { get } from 'node:http';

const AT_ONCE = 16;
const { NOMAD_ADDR, NOMAD_TOKEN } = process.env;

async function ask(route) {
  const request = get(`${NOMAD_ADDR}/v1/${route}`, { headers: { 'x-nomad-token': NOMAD_TOKEN } });
  const [response] = await once(request, 'response');
  if (response.statusCode !== 200) throw new Error(`${route}: status ${response.statusCode}`);
  return Buffer.concat(await response.toArray());
}

const unread = JSON.parse(await ask('vars?prefix=allocgc/reports/'));
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    while (unread.length > 0) await ask(`var/${unread.pop().Path}`);
  }),
);
