// Starts each store's real server. The contract itself is in test/contract/, and runs inside the lab host.
import { expect } from '@jest/globals';
import { policyFor } from '../../../pkg/fleet/nomad/policies.ts';
import type { KubernetesSetup } from '../../contract/kubernetes.ts';
import type { NomadSetup } from '../../contract/nomad.ts';
import { kubeconfigOf, outsideAgent, reportingCluster } from '../../lab/chart.ts';
import { type LabHost, script } from '../../lab/lab-host.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';

async function keepsContract(host: LabHost, store: string, setup: object, env?: Record<string, string>) {
  const [node, ...rest] = script(`test/contract/${store}.ts`, JSON.stringify(setup));
  const { status, stdout, stderr } = await host.attempt([node, '--test-reporter=spec', ...rest], { env });
  process.stderr.write(stdout + stderr);
  expect(status).toBe(0);
  expect(stdout).toMatch(/ pass [1-9]\d*\n. fail 0\n/);
}

scenario("Nomad's Variables keep the store's contract", async (lab) => {
  // The client only registers a node. With a long TTL, its end causes no later write to Raft.
  const nomad = await new Nomad(await lab.host(), { secure: true, server: { min_heartbeat_ttl: '1h' } }).start();
  await nomad.client.stop();
  const only = (right: string) =>
    `namespace "default" {\n variables {\n path "allocgc/*" { capabilities = ["${right}"] }\n }\n}`;
  await nomad.api('POST', '/v1/acl/policy/operator', { Name: 'operator', Rules: policyFor('operator', 'default') });
  const ana = await nomad.api('POST', '/v1/acl/token', { Name: 'ana', Type: 'client', Policies: ['operator'] });
  const setup: NomadSetup = {
    binary: nomad.binary,
    nodeId: nomad.nodeId,
    withoutAcls: (await lab.otherCluster()).host.env.NOMAD_ADDR,
    tokens: {
      agent: await nomad.tokenFor('agent', policyFor('agent', 'default')),
      controller: await nomad.tokenFor('controller', policyFor('controller', 'default')),
      nobody: await nomad.tokenFor('nobody', 'node { policy = "read" }'),
      lister: await nomad.tokenFor('lister', only('list')),
      reader: await nomad.tokenFor('reader', only('read')),
      writer: await nomad.tokenFor('writer', only('write')),
      operator: ana.SecretID,
    },
  };
  await keepsContract(nomad.host, 'nomad', setup, { ...nomad.tlsEnv, NOMAD_TOKEN: nomad.token });
});

scenario("Kubernetes' objects keep the store's contract", async (lab) => {
  const cluster = await reportingCluster(lab);
  const binding = ['--clusterrole=allocgc-operator', '--serviceaccount=default:ana'];
  await cluster.kubectl('create', 'clusterrolebinding', 'ana', ...binding);
  await cluster.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'here' } });
  const setup: KubernetesSetup = {
    here: await outsideAgent(cluster, 'here'),
    gone: await outsideAgent(cluster, 'gone'),
    operator: await outsideAgent(cluster, 'ana', 'default'),
    nobody: await outsideAgent(cluster, 'nobody', 'default'),
    controller: await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc'),
  };
  await keepsContract(cluster.host, 'kubernetes', setup);
});
