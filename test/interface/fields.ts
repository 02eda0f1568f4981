/** The path and type of each field of a JSON value, such as `.items[].spec.node string`. */
export function fieldsOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return [`${path} array`, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))];
  if (value === null) return [`${path} null`];
  if (typeof value !== 'object') return [`${path} ${typeof value}`];
  const inner = Object.entries(value).flatMap(([key, field]) => fieldsOf(field, `${path}.${key}`));
  return path ? [`${path} object`, ...inner] : inner;
}

export interface Schema {
  type?: string | string[];
  enum?: unknown[];
  properties?: Record<string, Schema>;
  items?: Schema;
}

/** As `fieldsOf`, for what a JSON schema allows. Each value of an enum is an item of its own. */
export function allowedBy({ type = [], enum: values = [], properties = {}, items }: Schema, path = ''): string[] {
  return [
    ...(path ? [type].flat().map((one) => `${path} ${one}`) : []),
    ...values.map((value) => `${path} = ${value}`),
    ...Object.entries(properties).flatMap(([key, schema]) => allowedBy(schema, `${path}.${key}`)),
    ...(items ? allowedBy(items, `${path}[]`) : []),
  ];
}
