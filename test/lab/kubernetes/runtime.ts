import { IMAGE } from '../docker.ts';
import type { Daemon, LabHost } from '../lab-host.ts';
import { STACK, TODAYS_CNI } from '../stack.ts';
import { until } from '../wait.ts';
import { type NodeOptions, USUAL_SOCKET } from './options.ts';

export const POD_NETWORK = { name: 'pods', bridge: 'cni0', subnets: ['10.244.0.0/24'] };

/** Hands on the result of the plugins before it, once it may. */
const gatePlugin = (host: LabHost) => `#!${process.execPath}
const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const { CNI_COMMAND, CNI_ARGS = '', CNI_CONTAINERID } = process.env;
if (CNI_COMMAND === 'VERSION') console.log('{"cniVersion":"0.4.0","supportedVersions":["0.4.0"]}');
const pod = /K8S_POD_NAME=([^;]*)/.exec(CNI_ARGS)?.[1];
const fail = '${host.file('fail-')}' + pod;
if (existsSync(fail) && CNI_COMMAND === 'ADD' && !readFileSync(fail, 'utf8')) writeFileSync(fail, CNI_CONTAINERID);
if (existsSync(fail) && readFileSync(fail, 'utf8') === CNI_CONTAINERID) {
  console.log('{"cniVersion":"0.4.0","code":100,"msg":"the test made this call fail"}');
  process.exit(1);
}
if (CNI_COMMAND === 'ADD') {
  const { prevResult } = JSON.parse(readFileSync(0, 'utf8'));
  const gate = '${host.file('gate-')}' + pod;
  if (existsSync(gate)) writeFileSync(gate, CNI_CONTAINERID);
  const pass = () => (existsSync(gate) ? setTimeout(pass, 200) : console.log(JSON.stringify(prevResult)));
  pass();
}`;

/** Writes the pods' CNI config, and containerd's. */
export async function configureRuntime(host: LabHost, options: NodeOptions): Promise<void> {
  const { socket = USUAL_SOCKET, gated, nftables, pauseImage } = options;
  const programs = gated ? host.file('cni') : nftables ? TODAYS_CNI : STACK.cni;
  const backend = nftables ? 'nftables' : undefined;
  if (gated) {
    host.write(`${programs}/gate`, gatePlugin(host), 0o755);
    await host.run([
      'ln',
      '-s',
      ...['bridge', 'host-local', 'loopback', 'portmap'].map((name) => `${STACK.cni}/${name}`),
      programs,
    ]);
  }
  const ipam = { type: 'host-local', subnet: POD_NETWORK.subnets[0], routes: [{ dst: '0.0.0.0/0' }] };
  const plugins = [
    { type: 'bridge', bridge: POD_NETWORK.bridge, isGateway: true, ipMasq: true, ipMasqBackend: backend, ipam },
    { type: 'portmap', backend, capabilities: { portMappings: true } },
    ...(gated ? [{ type: 'gate' }] : []),
  ];
  host.write(
    host.file('pods.d/10-pods.conflist'),
    JSON.stringify({ cniVersion: '0.4.0', name: POD_NETWORK.name, plugins }),
  );
  const registry = pauseImage?.split('/')[0];
  if (registry) host.write(host.file('registries', registry, 'hosts.toml'), `server = "http://${registry}"`);
  const config = `version = 2
      grpc = { address = "${socket}" }
      [plugins."io.containerd.grpc.v1.cri"]
      sandbox_image = "${pauseImage ?? `docker.io/${IMAGE}`}"
      registry = { config_path = "${host.file('registries')}" }
      restrict_oom_score_adj = true
      disable_hugetlb_controller = true
      cni = { bin_dir = "${programs}", conf_dir = "${host.file('pods.d')}" }`;
  host.env.CONTAINERD_ADDRESS = socket;
  host.write(host.file('containerd.toml'), config);
}

export async function startContainerd(host: LabHost): Promise<Daemon> {
  const containerd = await host.start('containerd', ['containerd', '--config', host.file('containerd.toml')]);
  await until('containerd answers', () => host.run(['ctr', 'version']));
  return containerd;
}
