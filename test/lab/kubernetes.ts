import { randomBytes } from 'node:crypto';
import { IMAGE, startDocker } from './docker.ts';
import type { Spec } from './jobs.ts';
import { configureKubelet, prepareForKubelet } from './kubernetes/kubelet.ts';
import type { NodeOptions } from './kubernetes/options.ts';
import { configureRuntime, startContainerd } from './kubernetes/runtime.ts';
import { attachmentName, csiDriver, makeBacking, pluginPod, volumeObjects } from './kubernetes/volumes.ts';
import type { Daemon, LabHost } from './lab-host.ts';
import { TOOLS } from './tools.ts';
import { until } from './wait.ts';

export { type NodeOptions, USUAL_SOCKET } from './kubernetes/options.ts';
export { pod, webPod } from './kubernetes/pods.ts';
export { POD_NETWORK } from './kubernetes/runtime.ts';
export { claimed, DRIVER, inline, pluginCalls } from './kubernetes/volumes.ts';

const tool = (name: string, release = 'k8s') => `${TOOLS}/${release}/bin/${name}`;
const CONTROLLERS = ['podgc', 'serviceaccount', 'root-ca-cert-publisher', 'persistentvolume-binder'];
const DEPLOYING_CONTROLLERS = [
  'daemonset',
  'deployment',
  'replicaset',
  'garbagecollector',
  'nodelifecycle',
  'serviceaccount-token',
];

/** A cluster on one host: an API server alone, or a whole node too. */
export class Kubernetes {
  readonly host: LabHost;
  readonly kubeconfig: string;
  readonly #token = randomBytes(16).toString('hex');
  apiServer!: Daemon;
  kubelet!: Daemon;
  containerd!: Daemon;
  #node: NodeOptions = {};
  readonly #release?: string;

  private constructor(host: LabHost, release?: string) {
    this.#release = release;
    this.host = host;
    this.kubeconfig = host.env.KUBECONFIG = host.file('kubeconfig');
  }

  /** @param release the folder that test/lab/install gives to another release of the servers */
  static async startApi(host: LabHost, release?: string): Promise<Kubernetes> {
    const cluster = new Kubernetes(host, release);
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

  async startApiServer(moreFlags: Spec = {}): Promise<void> {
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
    this.apiServer = await this.#start('kube-apiserver', { ...flags, ...moreFlags });
    const ask = ['curl', '-sf', '--cacert', host.file('pki/apiserver.crt'), '--oauth2-bearer', this.#token];
    await until('the API server is ready', () => host.run([...ask, `https://${host.ip}:6443/readyz`]), 180);
  }

  #start(name: string, flags: Spec): Promise<Daemon> {
    return this.host.start(name, [
      tool(name, this.#release),
      ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
    ]);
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

    await prepareForKubelet(host, options);
    const cluster = await Kubernetes.startApi(host);
    cluster.#node = options;
    await configureRuntime(host, options);
    await cluster.startContainerd();
    await until('containerd has the image', () =>
      host.run(['ctr', '-n', 'k8s.io', 'images', 'import', host.file('image.tar')]),
    );
    const common = { kubeconfig: cluster.kubeconfig, 'leader-elect': false, 'secure-port': 0 };
    await cluster.#start('kube-controller-manager', {
      ...common,
      controllers: [
        ...CONTROLLERS,
        ...(deploys ? DEPLOYING_CONTROLLERS : []),
        ...(options.attachable ? ['attachdetach'] : []),
      ].join(),
      'flex-volume-plugin-dir': host.file('flex'),
      'pvclaimbinder-sync-period': '2s',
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

  /** Starts it again after `containerd.stop()`. The shims and their containers outlive it. */
  async startContainerd(): Promise<void> {
    this.containerd = await startContainerd(this.host);
  }

  async startKubelet(): Promise<void> {
    this.kubelet = await this.#start('kubelet', configureKubelet(this.host, this.#node));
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
    await this.apply(csiDriver(this.#node));
    await this.addVolume('data');
    return this.place(pluginPod(this.host, this.#node));
  }

  /**
   * Makes a volume with the handle `ext-<name>`, and a PersistentVolume and a claim of this name.
   * Returns the directory that holds its data, or the device of a block volume.
   */
  async addVolume(name: string, { block = false } = {}): Promise<string> {
    const backing = await makeBacking(this.host, name, block);
    await this.apply(...volumeObjects(name, block));
    return backing;
  }

  /** Plays the attacher of an `attachable` driver: waits for this volume's VolumeAttachment, and returns its name. */
  async attach(volume: string): Promise<string> {
    const name = attachmentName(volume, this.host.name);
    const patch = ['--subresource=status', '--type=merge', '--patch={"status":{"attached":true}}'];
    await until(`${volume} is to be attached`, () => this.kubectl('patch', 'volumeattachment', name, ...patch));
    return name;
  }
}
