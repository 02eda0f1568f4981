import { Agent } from './allocgc.ts';
import { scriptJob, type Spec } from './jobs.ts';
import type { LabHost, RunOptions } from './lab-host.ts';
import type { Nomad } from './nomad.ts';
import { until } from './wait.ts';

/** From Nomad 1.8 the servers delete the registrations of an allocation that has ended, or that they forget. */
export const LEAKS_REGISTRATIONS = '1.6.3';

/** A running `allocgc controller`. Several on one host take different ports. */
export function startController(host: LabHost, args: string[], options?: RunOptions, port = 9753): Promise<Agent> {
  return Agent.serve(host, ['controller', '--listen', `127.0.0.1:${port}`, ...args], port, options);
}

/** The steps in the logs of controllers that have a store. */
export const deletions = (...replicas: Agent[]) =>
  replicas.flatMap((one) => one.logLines().filter(({ audit }) => (audit as { step?: string } | undefined)?.step));

/** A batch job that is registered as a service of its name, and ends when the file `<name>.done` appears. */
export function serviceJob(host: LabHost, name: string, job: Spec = {}, group: Spec = {}): Spec {
  const script = `until [ -e ${host.file(`${name}.done`)} ]; do sleep 0.2; done`;
  const service = {
    Services: [{ Name: name, Provider: 'nomad', PortLabel: 'http' }],
    Networks: [{ DynamicPorts: [{ Label: 'http' }] }],
  };
  return { ...scriptJob(name, 'raw_exec', script, { ...service, ...group }), Type: 'batch', ...job };
}

export async function registered(nomad: Nomad): Promise<string[]> {
  const spaces: { Services: { ServiceName: string }[] }[] = await nomad.api('GET', '/v1/services?namespace=*');
  return spaces.flatMap(({ Services }) => Services.map(({ ServiceName }) => ServiceName)).sort();
}

/** Ends these jobs' tasks while the server is away, so that the client's one try at deregistering them fails. */
export async function endUnheard(nomad: Nomad, ...jobs: string[]): Promise<void> {
  const { host, client } = nomad;
  const failures = () => client.log().split('failed to delete service registration').length - 1;
  const before = failures();
  await nomad.servers.get(host)!.stop('KILL');
  for (const job of jobs) host.write(host.file(`${job}.done`), '');
  await until('deregistering fails', () => failures() >= before + jobs.length);
  await until(
    'the client is done with them',
    () => client.log().split('marking allocation for GC').length > jobs.length,
  );
  await nomad.startServer();
  await nomad.leader();
  for (const job of jobs) await nomad.awaitAllocation(job, 'complete');
}
