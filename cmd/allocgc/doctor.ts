import { localHost } from '../../pkg/host/host.ts';
import { exemptions } from '../../pkg/inspect/exemption-checks.ts';
import {
  addressPools,
  firewallBackends,
  namespaces,
  privileges,
  savedRules,
  tools,
} from '../../pkg/inspect/host-checks.ts';
import { listings, server, stateDirectory } from '../../pkg/inspect/source-checks.ts';
import { type Check, failed, ok, warning } from '../../pkg/model/check.ts';
import { EMPTY_LEDGER } from '../../pkg/model/ledger.ts';
import { readersOf, type Survey } from '../../pkg/model/source.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { observe } from '../../pkg/reconcile/observe.ts';
import { survey } from '../../pkg/reconcile/survey.ts';
import { paintFor } from '../../pkg/report/colour.ts';
import { ask } from '../../pkg/report/kubernetes/collection.ts';
import { API_VERSION } from '../../pkg/report/objects.ts';
import { isTable, renderData } from '../../pkg/report/output.ts';
import { NO_PASS_YET, readiness } from '../../pkg/report/readiness.ts';
import { stdout } from '../../pkg/report/streams.ts';
import { asText, Table } from '../../pkg/report/table.ts';
import { printable } from '../../pkg/report/text.ts';
import { AGENT_POLICY, CONTROLLER_POLICY } from '../../pkg/source/nomad/policy.ts';
import { agentMode } from './agent.ts';
import { type Invocation, policyOf } from './invocation.ts';
import { realMachine, stateDirOf, stateOf } from './machine.ts';
import { clusterOf } from './serve.ts';

const COMMAND_MS = 10_000;
const STYLES = { ok: 'green', warning: 'yellow', failed: 'red' } as const;

async function* examine(call: Invocation): AsyncGenerator<Check> {
  if (!call.forController) {
    // Nothing else can be seen without these two.
    for (const first of [privileges, namespaces]) {
      const check = first();
      yield check;
      if (check.result === 'failed') return;
    }
    const host = localHost();
    yield* [...tools(host), await firewallBackends(host, AbortSignal.timeout(COMMAND_MS)), ...savedRules(host)];
  }
  const { checks, ledger = EMPTY_LEDGER } = await stateDirectory(
    stateDirOf(call),
    new LedgerStore(stateOf(call).ledger),
  );
  yield* checks;
  const surveys: Survey[] = [];
  try {
    const { sources, clock } = await realMachine(call);
    const host = await observe(readersOf(sources), clock);
    const leaked = new Set<string>();
    const servers: Check[] = [];
    for (const source of sources) {
      const seen = await survey(source, host, ledger, call.config.collect, clock);
      for (const { verdict, resources } of seen.judged)
        if (verdict.is === 'unwanted') resources.forEach(({ id }) => leaked.add(id));
      surveys.push(seen);
      servers.push(...(await server(source, seen, host, clock)));
    }
    yield* [...listings(sources, host, surveys), ...servers, ...addressPools(host.resources, leaked)];
  } catch (error) {
    yield failed('schedulers', messageOf(error), 'Correct that setting, in /etc/allocgc or on the command line.');
  }
  yield* exemptions(policyOf(call.config).exempt, surveys, ledger);
  yield* await reporting(call);
  yield await agent(call);
}

async function agent({ config }: Invocation): Promise<Check> {
  const [mode, { trouble } = {}] = await Promise.all([agentMode(config), readiness(config)]);
  if (!mode) return ok('agent', 'not running; commands work without one');
  if (trouble === undefined || trouble === NO_PASS_YET) return ok('agent', `running in ${mode} mode`);
  return warning(
    'agent',
    `running in ${mode} mode, and its last pass failed: ${trouble}`,
    'If no other check fails, the agent has other settings than this command. Compare them, and restart it.',
  );
}

async function reporting({ config }: Invocation): Promise<Check[]> {
  try {
    const client = await clusterOf(config);
    if (!client) return [];
    for (const plural of ['leaks', 'nodereports'])
      await ask(client, `list ${plural}`, `/apis/${API_VERSION}/${plural}?limit=1`);
    return [ok('reporting', 'the cluster has the CRDs, and shows their objects')];
  } catch (error) {
    return [failed('reporting', messageOf(error), "Install the chart's CRDs and roles, or set reporter to off.")];
  }
}

export async function doctor(call: Invocation): Promise<number> {
  if (call.options.printPolicy) {
    stdout.write(call.forController ? CONTROLLER_POLICY : AGENT_POLICY);
    return 0;
  }
  const checks: Check[] = [];
  for await (const check of examine(call)) checks.push(check);
  const { output } = call.config;
  const paint = paintFor(process.stdout);
  const rows = checks.map((check) => ({
    cells: [paint(STYLES[check.result], check.result), check.name, printable(check.message)],
    beneath: check.result === 'ok' ? [] : [`  → ${printable(check.remedy)}`],
  }));
  stdout.write(isTable(output) ? asText(new Table().lines(rows)) : renderData(checks, output, ({ name }) => name));
  return checks.some(({ result }) => result === 'failed') ? 1 : 0;
}
