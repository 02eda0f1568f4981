import { objectApi } from '../../pkg/fleet/kubernetes/api-client.ts';
import { stdout } from '../../pkg/host/streams.ts';
import { paint } from '../../pkg/inspect/colour.ts';
import { exemptions } from '../../pkg/inspect/exemption-checks.ts';
import { accessChecks, addressPools, toolChecks } from '../../pkg/inspect/host-checks.ts';
import { isTable, renderData } from '../../pkg/inspect/output.ts';
import { listings, optionalDaemons, server, stateDirectory } from '../../pkg/inspect/source-checks.ts';
import { asText, Table } from '../../pkg/inspect/table.ts';
import { type Check, failed, ok, warning } from '../../pkg/model/check.ts';
import { EMPTY_LEDGER } from '../../pkg/model/ledger.ts';
import { readersOf, type ServerAnswer } from '../../pkg/model/source.ts';
import { printable } from '../../pkg/model/text.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { askServer } from '../../pkg/reconcile/ask-server.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { observe } from '../../pkg/reconcile/observe.ts';
import { NO_PASS_YET } from '../../pkg/report/routes.ts';
import { agentStatus } from './agent.ts';
import { type Invocation, policyOf } from './invocation.ts';
import { realMachine, stateDirOf, stateOf } from './machine.ts';
import { policyText } from './print-policy.ts';
import { clusterOf } from './stores.ts';

const STYLES = { ok: 'green', warning: 'yellow', failed: 'red' } as const;

async function* examine(call: Invocation): AsyncGenerator<Check> {
  if (!call.forController) {
    const access = accessChecks();
    yield* access;
    if (access.some(({ result }) => result === 'failed')) return;
    yield* await toolChecks();
  }
  const store = new LedgerStore(stateOf(call).ledger);
  const { checks, ledger = EMPTY_LEDGER } = await stateDirectory(stateDirOf(call), store);
  yield* checks;
  const answers: ServerAnswer[] = [];
  try {
    const { sources, clock } = await realMachine(call);
    const host = await observe(readersOf(sources), clock);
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
  yield* await reporting(call);
  yield await agent(call);
}

async function agent({ config }: Invocation): Promise<Check> {
  const { mode, trouble } = (await agentStatus(config)) ?? {};
  if (!mode) return ok('agent', 'no agent is running; the other commands work without one');
  if (trouble === undefined || trouble === NO_PASS_YET) return ok('agent', `running in ${mode} mode`);
  const remedy = "If no other check fails, the agent's settings differ from this command's. Fix them and restart it.";
  return warning('agent', `running in ${mode} mode, and its last pass failed: ${trouble}`, remedy);
}

async function reporting({ config }: Invocation): Promise<Check[]> {
  try {
    const client = await clusterOf(config);
    if (!client) return [];
    // No node has this key, so the lists are empty in a cluster of any size.
    for (const kind of ['Leak', 'NodeReport'] as const) await objectApi(client).list({ kind, node: 'allocgc-probe' });
    return [ok('reporting', 'the CRDs are installed, and their objects can be listed')];
  } catch (error) {
    return [failed('reporting', messageOf(error), "Install the chart's CRDs and roles, or pass --reporter off.")];
  }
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
