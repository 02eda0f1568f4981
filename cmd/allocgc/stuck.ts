// `explain pod/NAME` and `explain pvc/NAME`.
import { ObjectReader } from '../../pkg/cluster/kubernetes/reader.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import { stdout } from '../../pkg/host/streams.ts';
import { paint } from '../../pkg/inspect/colour.ts';
import { isTable, renderData } from '../../pkg/inspect/output.ts';
import { describeDiagnosis, type Diagnosis, referenceTo } from '../../pkg/inspect/stuck/diagnosis.ts';
import { diagnoseClaim } from '../../pkg/inspect/stuck/claim.ts';
import { Lookups } from '../../pkg/inspect/stuck/lookups.ts';
import { diagnosePod } from '../../pkg/inspect/stuck/pod.ts';
import { asText } from '../../pkg/inspect/table.ts';
import { quoted } from '../../pkg/model/text.ts';
import type { Invocation } from './invocation.ts';
import { asCalled, fleetCommand, isPlugin } from './name.ts';
import type { NamedObject } from './object.ts';
import { kubectlCluster, storeIn } from './stores.ts';

const NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;

function checkNames({ options }: Invocation, { kind, name }: NamedObject): void {
  const example = `Example: explain ${referenceTo({ kind, name: 'web-0' })} --namespace shop`;
  if (!NAME.test(name)) throw new Error(`"${name}" is not the name of a ${kind}. ${example}`);
  if (options.namespace !== undefined && !NAME.test(options.namespace))
    throw new Error(`--namespace: "${options.namespace}" is not the name of one namespace`);
  if (options.node !== undefined) throw new Error(`--node: a ${kind} is found by its name. ${example}`);
}

async function diagnose(call: Invocation, object: NamedObject): Promise<Diagnosis[]> {
  checkNames(call, object);
  const { client, context } = await kubectlCluster(call);
  const { kubeconfig } = call.config;
  const given = [
    kubeconfig && `--kubeconfig=${kubeconfig}`,
    call.options.context && `--context=${call.options.context}`,
  ];
  const flags = given.flatMap((flag) => flag || []);
  // Without one of these flags, `allocgc --fleet` would ask Nomad.
  const ownFlags = flags.length > 0 || isPlugin() || context === undefined ? flags : [`--context=${context}`];
  const lookups = new Lookups({
    reader: new ObjectReader(client),
    store: storeIn(client),
    namespace: call.options.namespace ?? client.namespace,
    wallMs: systemClock.wall(),
    kubectl: (words) => ['kubectl', words, ...flags.map(quoted)].join(' '),
    allocgc: (words) => fleetCommand(words, ownFlags),
  });
  return object.kind === 'Pod' ? [await diagnosePod(object.name, lookups)] : diagnoseClaim(object.name, lookups);
}

/** A Nomad job may be named `pod/web` too, as the runs of a periodic job `pod` are. Only root or the fleet shows one. */
const mayBeOwner = ({ options, owners }: Invocation): boolean =>
  !isPlugin() &&
  owners.length === 1 &&
  (options.namespace ?? options.context) === undefined &&
  (options.fleet === true || process.getuid?.() === 0);

/** @param asOwner explains the same words as an owner's name, if the cluster has no answer */
export async function explainObject(
  call: Invocation,
  object: NamedObject,
  asOwner: () => Promise<number>,
): Promise<number> {
  let all: Diagnosis[];
  try {
    all = await diagnose(call, object);
  } catch (error) {
    if (!mayBeOwner(call)) throw error;
    return asOwner().catch(() => Promise.reject(error as Error));
  }
  const { output } = call.config;
  const lines = all.flatMap((one, i) => [...(i > 0 ? [''] : []), ...describeDiagnosis(one, paint)]);
  stdout.write(isTable(output) ? asText(lines.map(asCalled)) : renderData(all, output, referenceTo));
  return all[0]?.state === 'Unknown' ? 1 : 0;
}
