// A node that is laid out as a distribution, with a real kubelet and containerd, a live pod, and two leaks.
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect } from '@jest/globals';
import { stringify } from 'yaml';
import type { Check } from '../../pkg/model/check.ts';
import { ALLOCGC, indexed } from './allocgc.ts';
import { attach, pluginsOf } from './cni.ts';
import { type Distribution, K3S, K3S_DATA, MICRO } from './distributions.ts';
import { IMAGE, startDocker } from './docker.ts';
import { Kubernetes, webPod } from './kubernetes.ts';
import { configureKubelet, prepareForKubelet } from './kubernetes/kubelet.ts';
import { configureRuntime, POD_NETWORK } from './kubernetes/runtime.ts';
import { type Daemon, type LabHost, takeDown } from './lab-host.ts';
import type { Lab } from './lab.ts';
import { bind, container, overlay } from './own-files.ts';
import { TOOLS } from './tools.ts';
import { until } from './wait.ts';

const KUBELET = `${TOOLS}/k8s/bin/kubelet`;
const KUBENS = '/run/kubens/mnt';
export const IN_KUBENS = ['nsenter', `--mount=${KUBENS}`, '--'];
/**
 * The kernel keeps a mount namespace in a file only if its number is higher than the host's. Linux 6.18 gives each
 * processor its own range of numbers, so this is certain only on the processor that made the host.
 */
const MAKE_KUBENS = `mkdir /run/kubens; mount --make-unbindable --bind /run/kubens /run/kubens; touch ${KUBENS}
  for processor in $(seq 0 $(($(nproc --all) - 1))); do
    taskset --cpu-list $processor unshare --mount=${KUBENS} --propagation slave mount --make-rshared / && exit
  done`;
/** A network that no pod uses any more. Only its file in the runtime's CNI directory names this directory. */
const OLD_POOL = '/run/old-ipam/old';

/** One API server for all the nodes of a scenario. */
export async function sharedCluster(lab: Lab): Promise<Kubernetes> {
  const host = await lab.host();
  const dockerd = await startDocker(host);
  await host.run(['docker', 'save', '--output', host.file('image.tar'), IMAGE]);
  await dockerd.stop('TERM');
  const cluster = await Kubernetes.startApi(host);
  await until('pods can be made', () => cluster.kubectl('create', 'serviceaccount', 'default'));
  return cluster;
}

export class LaidOutNode {
  readonly host: LabHost;
  readonly distribution: Distribution;
  readonly cluster: Kubernetes;
  /** What the runtime and the CNI plugins run with. */
  readonly env: { PATH: string };
  /** The words before allocgc's own, when it runs in a container. */
  enter: string[] = [];
  kubelet!: Daemon;
  containerd!: Daemon;
  /** The live pod. It answers on port 8080, and has a volume in memory. */
  pod = { name: '', uid: '' };

  private constructor(host: LabHost, distribution: Distribution, cluster: Kubernetes) {
    this.host = host;
    this.distribution = distribution;
    this.cluster = cluster;
    this.env = { PATH: [distribution.bundle?.folder ?? [], host.env.PATH].flat().join(':') };
    host.env.KUBECONFIG = cluster.kubeconfig;
  }

  static async up(lab: Lab, cluster: Kubernetes, distribution: Distribution): Promise<LaidOutNode> {
    const node = new LaidOutNode(await lab.host(), distribution, cluster);
    await node.#layOut();
    await node.startContainerd(distribution.apart === 'kubens' ? IN_KUBENS : []);
    const load = ['ctr', '-n', 'k8s.io', 'images', 'import', cluster.host.file('image.tar')];
    await until('containerd has the image', () => node.host.run(load));
    await node.#startKubelet();
    await node.#runPod();
    return node;
  }

  get nodeName(): string {
    return this.distribution.nodeName ?? this.host.name;
  }

  get #network() {
    const { network: name, dataDir } = this.distribution;
    return { ...POD_NETWORK, name, dataDir };
  }

  async #layOut(): Promise<void> {
    const { host } = this;
    const { program, root, socket, cniDirectory, mirror, bundle, apart } = this.distribution;
    for (const directory of ['/var', '/etc', '/home', '/usr/bin', '/usr/sbin', '/usr/local/bin'])
      await overlay(host, directory);
    await prepareForKubelet(host, {});
    await bind(host, KUBELET, program);
    if (root !== '/var/lib/kubelet') {
      mkdirSync(host.file('kubelet-root'));
      await bind(host, host.file('kubelet-root'), root);
    }
    if (mirror) await bind(host, root, mirror);
    if (bundle) await this.#moveFirewallTools(bundle);
    if (this.distribution === K3S) await host.run(['ln', '-s', dirname(dirname(program)), `${K3S_DATA}/data/current`]);
    // The first use of `ip netns` mounts on /run/netns. Done later, that would cover the namespaces in kubens.
    await host.run(['sh', '-ec', 'ip netns add first; ip netns delete first']);
    if (apart === 'kubens') await host.run(['sh', '-ec', MAKE_KUBENS]);

    await configureRuntime(host, { socket });
    const config = readFileSync(host.file('containerd.toml'), 'utf8').replace(host.file('pods.d'), cniDirectory);
    host.write(host.file('containerd.toml'), config);
    const plugins = pluginsOf(this.#network).filter(({ type }) => type !== 'firewall');
    const list = { cniVersion: '0.4.0', name: this.#network.name, plugins };
    host.write(`${cniDirectory}/10-pods.conflist`, JSON.stringify(list));
    const old = { name: 'old', type: 'flannel', delegate: { ipam: { dataDir: dirname(OLD_POOL) } } };
    host.write(`${cniDirectory}/99-old.conf`, JSON.stringify(old));
  }

  async #moveFirewallTools({ folder, backend }: NonNullable<Distribution['bundle']>): Promise<void> {
    const script = `mkdir -p $0; cd $0; cp /usr/sbin/xtables-*-multi .
      for stem in iptables ip6tables; do for verb in '' -save -restore; do ln -s xtables-$1-multi $stem$verb; done; done
      case $0 in */aux) cp /usr/sbin/conntrack ..;; esac
      cd /usr/sbin; rm -f iptables* ip6tables* xtables* nft conntrack`;
    await this.host.run(['sh', '-ec', script, folder, backend]);
  }

  async startContainerd(enter: string[]): Promise<void> {
    const command = [...enter, 'containerd', '--config', this.host.file('containerd.toml')];
    this.containerd = await this.host.start('containerd', command, { env: this.env });
    await until('containerd answers', () => this.host.run(['ctr', 'version']));
  }

  async #startKubelet(): Promise<void> {
    const { host, distribution, nodeName } = this;
    const { program, root, socket, config, socketIn, apart } = distribution;
    const { kubeconfig } = configureKubelet(host, {});
    const endpoint = `unix://${socket}`;
    const settings = JSON.parse(readFileSync(host.file('kubelet.json'), 'utf8'));
    host.write(
      config,
      stringify({ ...settings, containerRuntimeEndpoint: socketIn === 'flag' ? undefined : endpoint }),
    );
    const flags = [
      config.includes('.conf.d/') ? `--config-dir=${dirname(config)}` : `--config=${config}`,
      ...(socketIn === 'flag' ? [`--container-runtime-endpoint=${endpoint}`] : []),
      ...(distribution.nodeName ? [`--hostname-override=${nodeName}`] : []),
      `--root-dir=${root}`,
      `--kubeconfig=${kubeconfig}`,
      `--node-ip=${host.ip}`,
    ];

    // These two programs take no kubelet flags, so allocgc reads none from their command lines.
    let title = program;
    if (distribution === K3S) {
      title = '/usr/local/bin/k3s agent';
      const out = ['-keyout', '/run/tmp/key', '-out', `${K3S_DATA}/agent/client-kubelet.crt`];
      const subject = `/O=system:nodes/CN=system:node:${nodeName}`;
      await host.run(['openssl', 'req', '-x509', '-newkey', 'ed25519', '-nodes', '-subj', subject, ...out]);
    } else if (distribution === MICRO) {
      const common = dirname(dirname(socket));
      const lines = flags.map((flag) => flag.replace(common, '${SNAP_COMMON}'));
      title = `--kubelet-args-file=${host.write(`${dirname(config)}/kubelet`, `${lines.join('\n')}\n`)}`;
      host.env.SNAP_COMMON = common;
    }

    const views = [program, '/etc/kubernetes', '/etc/machine-id', '/run/containerd', '/var/lib/containerd', '/var/log'];
    const seen = [...views.filter((path) => host.exists(path)), dirname(host.dir)];
    const enter = apart === 'container' ? await container(host, 'kubelet-box', seen, root) : apart ? IN_KUBENS : [];
    const command = [...enter, 'bash', '-c', 'exec -a "$0" "$@"', title, program, ...flags];
    this.kubelet = await host.start('kubelet', command, { env: this.env });
    const ready = ['wait', '--for=condition=Ready', `node/${nodeName}`, '--timeout=10s'];
    await until('the node is ready', () => this.cluster.kubectl(...ready), 180);
  }

  async #runPod(): Promise<void> {
    const name = `shop-${this.host.name}`;
    const volumes = [{ name: 'cache', emptyDir: { medium: 'Memory' } }];
    const spec = { nodeName: this.nodeName, automountServiceAccountToken: false, volumes };
    await this.cluster.apply(webPod(name, 8080, { volumeMounts: [{ name: 'cache', mountPath: '/cache' }] }, spec));
    this.pod = { name, uid: await this.cluster.kubectl('get', 'pod', name, '-o', 'jsonpath={.metadata.uid}') };
    await until('the pod answers', () => this.host.answer(8080), 120);
  }

  /** The real plugins make a pod's network, and then its namespace goes without a CNI DEL. */
  async leakSandbox(port?: number): Promise<{ id: string; address: string }> {
    const { host, env } = this;
    const runner: Parameters<typeof attach>[0] = {
      write: (...args) => host.write(...args),
      run: (command, options) => host.run(command, { ...options, env: { ...options?.env, ...env } }),
    };
    const attachment = {
      ...this.#network,
      id: randomBytes(32).toString('hex'),
      ports: port ? [{ hostPort: port }] : [],
    };
    const { id, addresses } = await attach(runner, attachment);
    await host.run(['ip', 'netns', 'delete', id]);
    return { id, address: addresses[0] };
  }

  async #allocgc(args: string[]) {
    const { status, stdout, stderr } = await this.host.attempt([...this.enter, ...ALLOCGC, ...args, '-o', 'json']);
    if (!stdout) throw new Error(`allocgc ${args.join(' ')} printed no result: ${stderr}`);
    return { status, stderr, output: JSON.parse(stdout) };
  }

  /** A scan or a sweep. No flag tells allocgc anything about the node. */
  async pass(...args: string[]) {
    const { output, ...result } = await this.#allocgc([...args, '--grace', '1s']);
    return { ...result, ...indexed(output.items) };
  }

  /** Each check as "result name: message". */
  async doctor(): Promise<string[]> {
    const checks: Check[] = (await this.#allocgc(['doctor'])).output.items;
    return checks.map(({ result, name, message }) => `${result} ${name}: ${message}`);
  }

  rules(): Promise<string> {
    return this.host.run(['iptables-save'], { env: this.env });
  }

  /** `doctor` names the layout, `scan` finds exactly the two leaks, and `sweep` removes them beside the live pod. */
  async expectRightAnswers(leaked: { id: string; address: string }): Promise<string[]> {
    const { host } = this;
    const { root, socket, network, dataDir = '/var/lib/cni/networks' } = this.distribution;
    const zeros = host.write(`${OLD_POOL}/10.9.0.2`, '\0'.repeat(70));

    const checks = await this.doctor();
    expect(checks.filter((check) => check.startsWith('failed'))).toEqual([]);
    expect(checks).toEqual(
      expect.arrayContaining([
        expect.stringMatching(`^ok kubelet: .*; its root is ${root}, and its runtime is at ${socket}$`),
        expect.stringMatching(`^ok kubernetes server: .* as node ${this.nodeName} answered`),
        `ok leases: ${dataDir}/${network}, ${OLD_POOL}`,
      ]),
    );

    const sandbox = `sandbox-${leaked.id}`;
    const found = await this.pass('scan');
    expect(found).toMatchObject({ status: 2 });
    expect(found.states).toEqual({ [sandbox]: 'Suspected Unused', 'address-10.9.0.2': 'Suspected Unused' });
    expect(new Set(found.of(sandbox).resources.map(({ kind }) => kind))).toEqual(
      new Set(['iptables', 'cni-cache', 'ip-lease']),
    );

    expect(await this.pass('sweep')).toMatchObject({ status: 0 });
    expect(await this.rules()).not.toContain(leaked.id);
    expect([zeros, `${dataDir}/${network}/${leaked.address}`].filter((path) => host.exists(path))).toEqual([]);
    expect(await host.answer(8080)).toBe(this.pod.name);
    return checks;
  }

  async down(): Promise<void> {
    await takeDown(this.host.dir);
  }
}
