// The CRDs, from the schemas of the objects.
import { stringify } from 'yaml';
import { z } from 'zod';
import { GROUP, VERSION } from '../pkg/report/api-group.ts';
import { fleetControl, leak, nodeReport } from '../pkg/report/objects.ts';

export const GENERATED = '# Written by `npm run generate`. Edit its source instead.\n';

export interface Schema {
  type: string;
  description?: string;
  properties?: Record<string, Schema>;
  items?: Schema;
  required?: string[];
}

const column = (name: string, jsonPath: string, type = 'string', priority?: number) => ({
  name,
  jsonPath,
  type,
  priority,
});

export const KINDS = [
  {
    kind: 'Leak',
    shape: leak,
    shortNames: ['lk'],
    selectable: [
      '.spec.node',
      '.spec.owner.source',
      '.spec.owner.namespace',
      '.status.phase',
      '.status.reason',
      '.status.heldBy',
    ],
    columns: [
      column('Node', '.spec.node'),
      column('Source', '.spec.owner.source'),
      column('Owner', '.status.brief.id'),
      column('Namespace', '.spec.owner.namespace'),
      column('Workload', '.status.brief.workload'),
      column('Phase', '.status.phase'),
      column('Reason', '.status.reason'),
      column('Held-By', '.status.heldBy'),
      // A column of the type date shows a time in the future as <invalid>.
      column('Due', '.status.dueAt'),
      column('Resources', '.status.brief.resources'),
      column('Age', '.status.firstSeen', 'date'),
      column('Message', '.status.message', 'string', 1),
    ],
  },
  {
    kind: 'NodeReport',
    shape: nodeReport,
    shortNames: ['nrep'],
    columns: [
      column('Mode', '.status.mode'),
      column('Ready', '.status.conditions[?(@.type=="Ready")].status'),
      column('Reason', '.status.conditions[?(@.type=="Ready")].reason'),
      column('Leaks', '.status.counts.leaks', 'integer'),
      column('Held', '.status.counts.held', 'integer'),
      column('Paused', '.status.paused', 'boolean'),
      column('Heartbeat', '.status.heartbeat', 'date'),
      column('Version', '.status.version', 'string', 1),
      column('Message', '.status.conditions[?(@.type=="Ready")].message', 'string', 1),
    ],
  },
  {
    kind: 'FleetControl',
    shape: fleetControl,
    shortNames: [],
    columns: [column('Paused', '.spec.paused', 'boolean'), column('Braked', '.spec.braked', 'boolean')],
  },
];

/** No field of a status is required, so that agents of several releases can write it during an upgrade. */
export function schemaOf(shape: z.ZodType): Schema {
  const schema = z.toJSONSchema(shape, {
    target: 'openapi-3.0',
    io: 'input',
    override({ jsonSchema }) {
      if (jsonSchema.type === 'integer') Object.assign(jsonSchema, { minimum: undefined, maximum: undefined });
    },
  }) as Schema;
  const { spec, status } = schema.properties!;
  return {
    ...schema,
    required: ['spec'],
    properties: { spec, ...(status && { status: { ...status, required: undefined } }) },
  };
}

export function crdFiles(): Record<string, string> {
  const files = KINDS.flatMap(({ kind, shape, shortNames, selectable, columns }) => {
    const [singular, plural] = [kind.toLowerCase(), `${kind.toLowerCase()}s`];
    const version = {
      name: VERSION,
      served: true,
      storage: true,
      subresources: 'status' in shape.shape ? { status: {} } : undefined,
      additionalPrinterColumns: columns,
      selectableFields: selectable?.map((jsonPath) => ({ jsonPath })),
      schema: { openAPIV3Schema: schemaOf(shape) },
    };
    const crd = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${GROUP}` },
      spec: {
        group: GROUP,
        scope: 'Cluster',
        names: { kind, singular, plural, shortNames, categories: ['allocgc'] },
        versions: [version],
      },
    };
    const text = GENERATED + stringify(crd, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });
    return ['deploy', 'charts/allocgc/generated'].map((folder) => [`${folder}/crds/${plural}.yaml`, text]);
  });
  return Object.fromEntries(files);
}
