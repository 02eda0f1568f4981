// The CRDs and the chart's values of a checkout.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { allowedBy, fieldsOf, type Schema } from './fields.ts';

interface Crd {
  spec: {
    group: string;
    names: { plural: string; kind: string; shortNames?: string[] };
    versions: { name: string; schema: { openAPIV3Schema: Schema }; additionalPrinterColumns?: { name: string }[] }[];
  };
}

const listCrd = ({ spec: { group, names, versions } }: Crd): string[] =>
  versions.flatMap(({ name, schema, additionalPrinterColumns = [] }) =>
    [
      ...[names.plural, ...(names.shortNames ?? [])].map((one) => `name ${one}`),
      ...additionalPrinterColumns.map((column) => `column ${column.name}`),
      ...allowedBy(schema.openAPIV3Schema),
    ].map((item) => `crd ${group}/${name} ${names.kind} ${item}`),
  );

export function listManifests(root: string): string[] {
  const read = (path: string) => parse(readFileSync(join(root, path), 'utf8'));
  return [
    ...readdirSync(join(root, 'deploy/crds')).flatMap((name) => listCrd(read(`deploy/crds/${name}`))),
    ...allowedBy(read('charts/allocgc/values.schema.json')).map((item) => `chart allows ${item}`),
    ...fieldsOf(read('charts/allocgc/values.yaml')).map((item) => `chart sets ${item}`),
  ];
}
