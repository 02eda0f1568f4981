// The names of allocgc's objects in the Kubernetes API. They are apart from the schemas, which take time to build.
export const GROUP = 'allocgc.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;
export const LABELS = { node: `${GROUP}/node`, source: `${GROUP}/source`, phase: `${GROUP}/phase` };
