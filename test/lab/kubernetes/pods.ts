import { IMAGE } from '../docker.ts';
import type { Spec } from '../jobs.ts';

/** A pod of one container that runs a shell script. */
export const pod = (name: string, script: string, container: Spec = {}, spec: Spec = {}): Spec => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name },
  spec: {
    terminationGracePeriodSeconds: 3,
    containers: [{ name: 'main', image: IMAGE, imagePullPolicy: 'Never', command: ['sh', '-c', script], ...container }],
    ...spec,
  },
});

/** Answers with its name on a host port. */
export const webPod = (name: string, hostPort: number, container: Spec = {}, spec: Spec = {}) =>
  pod(
    name,
    `mkdir /www; echo ${name} >/www/index.html; trap exit TERM; httpd -f -h /www & wait`,
    { ports: [{ containerPort: 80, hostPort }], ...container },
    spec,
  );
