// What the chart takes from the rest of the project, and the plain manifests that are rendered from it.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { type Key, KEYS } from '../pkg/config/settings.ts';
import { TOOLS } from '../test/lab/tools.ts';
import { settingRules, settingSchema } from './chart-settings.ts';
import { GENERATED } from './crds.ts';

const CHART = 'charts/allocgc';
const read = (path: string) => readFileSync(path, 'utf8');

/** Settings that other values decide, or that mean nothing in a pod. */
const TAKEN: Key[] = [
  'mode',
  'listen',
  'metricsListen',
  'nodeName',
  'stateDir',
  'kubeconfig',
  'verdictTokenFile',
  'nomadTokenFile',
  'swarmManager',
  'reporter',
  'fleetNamespace',
  'leaseName',
  'output',
];

const OPEN = KEYS.filter((key) => !TAKEN.includes(key));

const strings = { type: 'array', items: { type: 'string' } };
const object = { type: 'object' };
const objects = { type: 'array', items: object };
const stringMap = { type: 'object', additionalProperties: { type: 'string' } };
const closed = (properties: object) => ({ type: 'object', additionalProperties: false, properties });
const quantities = { type: 'object', additionalProperties: { type: ['string', 'number'] } };

/** By key, the values whose default does not show their shape. */
const SHAPES: Record<string, object> = {
  pullPolicy: { enum: ['Always', 'IfNotPresent', 'Never'] },
  tag: { type: ['string', 'integer'] },
  digest: { type: 'string', pattern: '^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})?$' },
  leaseName: { type: 'string', pattern: '^([a-z0-9]+(-+[a-z0-9]+)*)?$', maxLength: 63 },
  openshift: closed({ enabled: { enum: ['auto', true, false] } }),
  affinity: closed({ nodeAffinity: object, podAffinity: object, podAntiAffinity: object }),
  port: { type: 'integer', minimum: 1, maximum: 65535 },
  maxUnavailable: { type: ['string', 'integer'], pattern: '^\\d+%?$' },
  namespace: { type: 'string', pattern: '^[a-z0-9-]*$' },
  settings: closed(Object.fromEntries(OPEN.map((key) => [key, settingSchema(key)]))),
  resources: closed({ requests: quantities, limits: quantities }),
  pullSecrets: strings,
  managers: strings,
  tolerations: objects,
  extraEnv: objects,
  enforceOn: stringMap,
  nodeSelector: stringMap,
  labels: stringMap,
  podLabels: stringMap,
  podAnnotations: stringMap,
};

function shapeOf(value: unknown, key = ''): object {
  if (key === 'mode') return { enum: [...new Set([value, 'report', 'enforce'])] };
  if (key in SHAPES) return SHAPES[key];
  if (typeof value !== 'object') return { type: typeof value === 'number' ? 'integer' : typeof value };
  if (Object.keys(value!).length === 0) throw new Error(`the chart's value ${key} needs a shape in scripts/chart.ts`);
  return closed(Object.fromEntries(Object.entries(value!).map(([name, inner]) => [name, shapeOf(inner, name)])));
}

export function chartFiles(): Record<string, string> {
  const { version } = JSON.parse(read('package.json'));
  const values = shapeOf(parse(read(`${CHART}/values.yaml`))) as { properties: object };
  // Helm adds `global` when the chart is another's dependency.
  const schema = { ...values, properties: { ...values.properties, global: object } };
  return {
    [`${CHART}/Chart.yaml`]: read(`${CHART}/Chart.yaml`).replace(/^(version|appVersion): .*/gm, `$1: ${version}`),
    [`${CHART}/values.schema.json`]: JSON.stringify(schema),
    [`${CHART}/generated/settings.json`]: JSON.stringify(settingRules(OPEN)),
    [`${CHART}/generated/alerts.yaml`]: GENERATED + read('deploy/prometheus/alerts.yaml'),
    [`${CHART}/generated/dashboard.json`]: read('deploy/grafana/dashboard.json'),
  };
}

export function plainManifests(): Record<string, string> {
  const PATH = `${process.env.PATH}:${TOOLS}/helm/bin`;
  const values = ['--namespace=allocgc', '--kube-version=1.30.0', '--set=image.repository=allocgc,crds.enabled=false'];
  const rendered = execFileSync('helm', ['template', 'allocgc', CHART, ...values], { env: { PATH }, encoding: 'utf8' });
  const namespace = {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: 'allocgc', labels: { 'pod-security.kubernetes.io/enforce': 'privileged' } },
  };
  const withoutHelm = (key: unknown, value: unknown) => (key === 'app.kubernetes.io/managed-by' ? undefined : value);
  const objects = [namespace, ...parseAllDocuments(rendered).map((document) => document.toJS())];
  const texts = objects.map((one) => stringify(one, withoutHelm, { version: '1.1', lineWidth: 0 }));
  return { 'deploy/allocgc.yaml': GENERATED + texts.join('---\n') };
}
