import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { BORROWED, PROGRAM } from './csi.ts';
import { IMAGE, startDocker } from './docker.ts';
import type { Spec } from './jobs.ts';
import type { Daemon, LabHost } from './lab-host.ts';
import { STACK, TODAYS_CNI } from './stack.ts';
import { TOOLS } from './tools.ts';
import { until } from './wait.ts';

const tool = (name: string) => `${TOOLS}/k8s/bin/${name}`;
/** The kubelet would set these for the whole kernel, so it gets stand-in files. */
const KERNEL_SETTINGS = [
  'vm/overcommit_memory',
  'vm/panic_on_oom',
  'kernel/panic',
  'kernel/panic_on_oops',
  'kernel/keys/root_maxkeys',
  'kernel/keys/root_maxbytes',
];
const CONTROLLERS = ['podgc', 'serviceaccount', 'root-ca-cert-publisher', 'persistentvolume-binder'];
const DEPLOYING_CONTROLLERS = [
  'daemonset',
  'deployment',
  'replicaset',
  'garbagecollector',
  'nodelifecycle',
  'serviceaccount-token',
];
export const POD_NETWORK = { name: 'pods', bridge: 'cni0', subnets: ['10.244.0.0/24'] };
export const DRIVER = 'lab.allocgc.dev';
export const USUAL_SOCKET = '/run/containerd/containerd.sock';
const USUAL_ROOT = '/var/lib/kubelet';

export interface NodeOptions {
  /** The runtime's socket. Any other than the usual one is named only in a drop-in file of the kubelet. */
  socket?: string;
  /** A symlink to the usual root, which the kubelet is given in its place. */
  root?: string;
  /** Ends the CNI chain with a plugin that waits while the file `gate-<pod name>` is in the host's folder. */
  gated?: boolean;
  /** Takes today's CNI plugins on any stack, with their nftables backends. */
  nftables?: boolean;
}

/** Hands on the result of the plugins before it, once it may. */
const gatePlugin = (host: LabHost) => `#!${process.execPath}
const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const { CNI_COMMAND, CNI_ARGS = '', CNI_CONTAINERID } = process.env;
if (CNI_COMMAND === 'VERSION') console.log('{"cniVersion":"0.4.0","supportedVersions":["0.4.0"]}');
if (CNI_COMMAND === 'ADD') {
  const { prevResult } = JSON.parse(readFileSync(0, 'utf8'));
  const gate = '${host.file('gate-')}' + /K8S_POD_NAME=([^;]*)/.exec(CNI_ARGS)[1];
  if (existsSync(gate)) writeFileSync(gate, CNI_CONTAINERID);
  const pass = () => (existsSync(gate) ? setTimeout(pass, 200) : console.log(JSON.stringify(prevResult)));
  pass();
}`;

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

/** A cluster on one host: an API server alone, or a whole node too. */
export class Kubernetes {
  readonly host: LabHost;
  readonly kubeconfig: string;
  readonly #token = randomBytes(16).toString('hex');
  apiServer!: Daemon;
  kubelet!: Daemon;
  #node = { socket: USUAL_SOCKET, root: USUAL_ROOT, gated: false };

  private constructor(host: LabHost) {
    this.host = host;
    this.kubeconfig = host.env.KUBECONFIG = host.file('kubeconfig');
  }

  static async startApi(host: LabHost): Promise<Kubernetes> {
    const cluster = new Kubernetes(host);
    await host.run(['openssl', 'genrsa', '-out', host.file('accounts.key'), '2048']);
    await host.start('etcd', ['etcd', '--data-dir', host.file('etcd')]);
    const server = { server: `https://${host.ip}:6443`, 'certificate-authority': host.file('pki/apiserver.crt') };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'lab', cluster: server }],
      users: [{ name: 'admin', user: { token: cluster.#token } }],
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'admin' } }],
      'current-context': 'lab',
    };
    host.write(cluster.kubeconfig, JSON.stringify(config), 0o600);
    await cluster.startApiServer();
    return cluster;
  }

  async startApiServer(): Promise<void> {
    const { host } = this;
    const key = host.file('accounts.key');
    const flags = {
      'etcd-servers': 'http://127.0.0.1:2379',
      'cert-dir': host.file('pki'),
      'advertise-address': host.ip,
      'token-auth-file': host.write(host.file('tokens.csv'), `${this.#token},admin,admin,system:masters\n`),
      'authorization-mode': 'RBAC',
      'allow-privileged': true,
      'kubelet-preferred-address-types': 'InternalIP',
      'service-cluster-ip-range': '10.96.0.0/24',
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
    };
    this.apiServer = await this.#start('kube-apiserver', flags);
    const ask = ['curl', '-sf', '--cacert', host.file('pki/apiserver.crt'), '--oauth2-bearer', this.#token];
    await until('the API server is ready', () => host.run([...ask, `https://${host.ip}:6443/readyz`]), 180);
  }

  #start(name: string, flags: Spec): Promise<Daemon> {
    return this.host.start(name, [tool(name), ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`)]);
  }

  /**
   * @param builder Docker makes the image on a host of its own, so that this node has none
   * @param deploys with the scheduler and the controllers that a chart needs. Docker must then be running on `builder`.
   */
  static async startNode(
    host: LabHost,
    builder: LabHost,
    deploys = false,
    options: NodeOptions = {},
  ): Promise<Kubernetes> {
    const dockerd = deploys ? undefined : await startDocker(builder);
    await builder.run(['docker', 'save', '--output', host.file('image.tar'), IMAGE]);
    await dockerd?.stop('TERM');

    await host.run(['mount', '-t', 'tmpfs', 'tmpfs', '/var/log']);
    for (const setting of KERNEL_SETTINGS) {
      const standIn = host.write(`/run/kernel/${setting}`, readFileSync(`/proc/sys/${setting}`, 'utf8'));
      await host.run(['mount', '--bind', standIn, `/proc/sys/${setting}`]);
    }
    const cluster = await Kubernetes.startApi(host);
    Object.assign(cluster.#node, options);
    if (options.root) await host.run(['ln', '-s', USUAL_ROOT, options.root]);
    await cluster.#startRuntime();
    const common = { kubeconfig: cluster.kubeconfig, 'leader-elect': false, 'secure-port': 0 };
    await cluster.#start('kube-controller-manager', {
      ...common,
      controllers: [...CONTROLLERS, ...(deploys ? DEPLOYING_CONTROLLERS : [])].join(),
      'service-account-private-key-file': host.file('accounts.key'),
      'root-ca-file': host.file('pki/apiserver.crt'),
    });
    if (deploys) {
      await cluster.#start('kube-scheduler', common);
      // There is no kube-proxy, so this is the one Service that pods can reach.
      await host.run(['ip', 'route', 'add', '10.96.0.1', 'dev', 'eth0']);
      const rule = ['-d', '10.96.0.1', '-p', 'tcp', '-j', 'DNAT', '--to-destination', `${host.ip}:6443`];
      for (const chain of ['OUTPUT', 'PREROUTING']) await host.run(['iptables', '-t', 'nat', '-A', chain, ...rule]);
    }
    await cluster.startKubelet();
    await until(
      'the node is ready',
      () => cluster.kubectl('wait', '--for=condition=Ready', `node/${host.name}`, '--timeout=10s'),
      180,
    );
    await until('pods can be made', () => cluster.kubectl('get', 'serviceaccount', 'default'));
    return cluster;
  }

  async #startRuntime(): Promise<void> {
    const { host } = this;
    const { socket, gated, nftables } = this.#node;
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
    const config = `version = 2
      grpc = { address = "${socket}" }
      [plugins."io.containerd.grpc.v1.cri"]
      sandbox_image = "docker.io/${IMAGE}"
      restrict_oom_score_adj = true
      disable_hugetlb_controller = true
      cni = { bin_dir = "${programs}", conf_dir = "${host.file('pods.d')}" }`;
    host.env.CONTAINERD_ADDRESS = socket;
    await host.start('containerd', ['containerd', '--config', host.write(host.file('containerd.toml'), config)]);
    await until('containerd has the image', () =>
      host.run(['ctr', '-n', 'k8s.io', 'images', 'import', host.file('image.tar')]),
    );
  }

  async startKubelet(): Promise<void> {
    const { host } = this;
    mkdirSync(host.file('manifests'), { recursive: true });
    const config = {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      cgroupDriver: 'cgroupfs',
      cgroupsPerQOS: false,
      enforceNodeAllocatable: ['none'],
      failSwapOn: false,
      oomScoreAdj: 0,
      staticPodPath: host.file('manifests'),
      containerRuntimeEndpoint: `unix://${USUAL_SOCKET}`,
      imageGCHighThresholdPercent: 100,
      evictionHard: { 'nodefs.available': '0%', 'imagefs.available': '0%' },
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: 'AlwaysAllow' },
    };
    const { socket, root } = this.#node;
    const dropIn = { apiVersion: config.apiVersion, kind: config.kind, containerRuntimeEndpoint: `unix://${socket}` };
    if (socket !== USUAL_SOCKET) host.write(host.file('kubelet.d/10-runtime.conf'), JSON.stringify(dropIn));
    const flags = {
      ...(socket !== USUAL_SOCKET && { 'config-dir': host.file('kubelet.d') }),
      ...(root !== USUAL_ROOT && { 'root-dir': root }),
      config: host.write(host.file('kubelet.json'), JSON.stringify(config)),
      kubeconfig: this.kubeconfig,
      'node-ip': host.ip,
    };
    this.kubelet = await this.#start('kubelet', flags);
  }

  kubectl(...args: string[]): Promise<string> {
    return this.host.run([tool('kubectl'), ...args]);
  }

  kubectlWith(input: string, ...args: string[]): Promise<string> {
    return this.host.run([tool('kubectl'), ...args], { input });
  }

  async apply(...items: Spec[]): Promise<void> {
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await this.kubectlWith(list, 'create', '--validate=false', '-f', '-');
  }

  /** Puts a pod on the node, and returns its UID. There is no scheduler. */
  async place(manifest: Spec): Promise<string> {
    await this.apply({ ...manifest, spec: { ...(manifest.spec as Spec), nodeName: this.host.name } });
    return this.kubectl('get', 'pod', (manifest.metadata as { name: string }).name, '-o', 'jsonpath={.metadata.uid}');
  }

  /** The IDs of a pod's sandboxes and containers, as containerd's own tool lists them. */
  async containersOf(name: string): Promise<string[]> {
    const filter = `labels."io.kubernetes.pod.name"==${name}`;
    return (await this.host.run(['ctr', '-n', 'k8s.io', 'containers', 'list', '--quiet', filter]))
      .split('\n')
      .filter(Boolean)
      .sort();
  }

  /** Runs the lab's CSI plugin as a pod, with one volume behind the claim `data`. Returns the pod's UID. */
  async startPlugin(): Promise<string> {
    const dir = this.host.file('csi');
    mkdirSync(`${dir}/volumes/ext-data`, { recursive: true });
    const paths = [this.#node.root, dir, ...BORROWED];
    const container = {
      command: [process.execPath, PROGRAM, dir],
      env: [{ name: 'CSI_ENDPOINT', value: `${this.#node.root}/plugins_registry/${DRIVER}.sock` }],
      securityContext: { privileged: true },
      volumeMounts: paths.map((mountPath, i) => ({
        name: `v${i}`,
        mountPath,
        readOnly: i > 1,
        mountPropagation: i === 0 ? 'Bidirectional' : undefined,
      })),
    };
    const storage = { accessModes: ['ReadWriteMany'], storageClassName: '' };
    await this.apply(
      {
        apiVersion: 'storage.k8s.io/v1',
        kind: 'CSIDriver',
        metadata: { name: DRIVER },
        spec: { attachRequired: false },
      },
      {
        apiVersion: 'v1',
        kind: 'PersistentVolume',
        metadata: { name: 'data' },
        spec: { ...storage, capacity: { storage: '1Gi' }, csi: { driver: DRIVER, volumeHandle: 'ext-data' } },
      },
      {
        apiVersion: 'v1',
        kind: 'PersistentVolumeClaim',
        metadata: { name: 'data' },
        spec: { ...storage, volumeName: 'data', resources: { requests: { storage: '1Gi' } } },
      },
    );
    return this.place(
      pod('plugin', '', container, {
        hostNetwork: true,
        volumes: paths.map((path, i) => ({ name: `v${i}`, hostPath: { path } })),
      }),
    );
  }
}
