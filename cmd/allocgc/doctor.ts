import { systemClock as clock } from '../../pkg/host/clock.ts';
import { localHost } from '../../pkg/host/host.ts';
import { stdout } from '../../pkg/host/streams.ts';
import { paint } from '../../pkg/inspect/colour.ts';
import { exemptions } from '../../pkg/inspect/exemption-checks.ts';
import { accessChecks, addressPools, toolChecks } from '../../pkg/inspect/host-checks.ts';
import { kubeletChecks, leaseDirectories } from '../../pkg/inspect/kubelet-checks.ts';
import { isTable, renderData } from '../../pkg/inspect/output.ts';
import { fleetSwitches, listings, optionalDaemons, server, stateDirectory } from '../../pkg/inspect/source-checks.ts';
import { asText, Table } from '../../pkg/inspect/table.ts';
import { type Check, failed, ok, warning } from '../../pkg/model/check.ts';
import type { Observation } from '../../pkg/model/collector.ts';
import { EMPTY_LEDGER, type Ledger } from '../../pkg/model/ledger.ts';
import { readersOf, type ServerAnswer } from '../../pkg/model/source.ts';
import { printable } from '../../pkg/model/text.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { askServer } from '../../pkg/reconcile/ask-server.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { observe } from '../../pkg/reconcile/observe.ts';
import { NO_PASS_YET } from '../../pkg/report/routes.ts';
import { findKubelet, type KubeletFinder } from '../../pkg/source/kubernetes/kubelet-setup.ts';
import { agentStatus } from './agent.ts';
import { clusterSources } from './cluster-machine.ts';
import { reporting } from './doctor-reporting.ts';
import { type Invocation, policyOf } from './invocation.ts';
import { realMachine, stateDirOf, stateOf } from './machine.ts';
import { policyText } from './print-policy.ts';
import { clusterOf, storeOf } from './stores.ts';

const STYLES = { ok: 'green', warning: 'yellow', failed: 'red' } as const;

/** A controller that has a store keeps nothing on this disk. */
async function ledgerOf(call: Invocation): Promise<{ checks: Check[]; ledger?: Ledger }> {
  try {
    const store = call.forController && (await storeOf(call.config, undefined, 'controller'));
    if (store) return { checks: [], ledger: { ...EMPTY_LEDGER, fleet: await store.readControl() } };
  } catch {
    // The check of reporting names the cause.
    return { checks: [] };
  }
  return stateDirectory(stateDirOf(call), new LedgerStore(stateOf(call).ledger));
}

function kubeletOf({ config }: Invocation): KubeletFinder | undefined {
  try {
    const kubelet = findKubelet(localHost(), { root: config.kubeletRoot, criEndpoint: config.criEndpoint });
    return (config.source?.includes('kubernetes') ?? kubelet.present) ? kubelet : undefined;
  } catch {
    // The check of the schedulers names the cause.
    return undefined;
  }
}

async function layoutOf(kubelet: KubeletFinder, host: Observation): Promise<Check[]> {
  const checks = kubeletChecks(kubelet);
  return [...(await observe([checks], clock)).of(checks), ...(host.failures.size > 0 ? [] : leaseDirectories(host))];
}

async function* examine(call: Invocation): AsyncGenerator<Check> {
  let kubelet: KubeletFinder | undefined;
  if (!call.forController) {
    const access = accessChecks();
    yield* access;
    if (access.some(({ result }) => result === 'failed')) return;
    kubelet = kubeletOf(call);
    yield* await toolChecks(kubelet?.tools);
  }
  const { checks, ledger = EMPTY_LEDGER } = await ledgerOf(call);
  yield* [...checks, ...fleetSwitches(ledger.fleet)];
  const answers: ServerAnswer[] = [];
  try {
    const sources = call.forController
      ? clusterSources(call.config, await clusterOf(call.config))()
      : (await realMachine(call)).sources;
    const host = await observe(readersOf(sources), clock);
    if (kubelet) yield* await layoutOf(kubelet, host);
    const servers: Check[] = [];
    for (const source of sources) {
      const seen = await askServer(source, host, ledger, call.config.collect, clock);
      answers.push(seen);
      servers.push(...(await server(source, seen, host, clock)));
    }
    yield* [...listings(sources, host, answers), ...servers, ...addressPools(host.resources, answers)];
    yield* await optionalDaemons(sources, host, call.config.collect, clock);
  } catch (error) {
    yield failed('schedulers', messageOf(error), 'Correct that setting in /etc/allocgc or on the command line.');
  }
  yield* exemptions(policyOf(call.config).exempt, answers, ledger);
  yield* await reporting(call, answers.find(({ nodeId }) => nodeId)?.nodeId);
  yield await agent(call);
}

async function agent({ config }: Invocation): Promise<Check> {
  const { mode, trouble } = (await agentStatus(config)) ?? {};
  if (!mode) return ok('agent', 'no agent is running; the other commands work without one');
  if (trouble === undefined || trouble === NO_PASS_YET) return ok('agent', `running in ${mode} mode`);
  const remedy = "If no other check fails, the agent's settings differ from this command's. Fix them and restart it.";
  return warning('agent', `running in ${mode} mode, and its last pass failed: ${trouble}`, remedy);
}

export async function doctor(call: Invocation): Promise<number> {
  if (call.options.printPolicy !== undefined) {
    stdout.write(await policyText(call));
    return 0;
  }
  const checks: Check[] = [];
  for await (const check of examine(call)) checks.push(check);
  const { output } = call.config;
  const rows = checks.map((check) => ({
    cells: [paint(STYLES[check.result], check.result), check.name, printable(check.message)],
    beneath: check.result === 'ok' ? [] : [`  → ${printable(check.remedy)}`],
  }));
  stdout.write(isTable(output) ? asText(new Table().lines(rows)) : renderData(checks, output, ({ name }) => name));
  return checks.some(({ result }) => result === 'failed') ? 1 : 0;
}
