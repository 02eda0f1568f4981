// What each distribution looks like on a node. The kubelet and containerd are the lab's, under these names and paths.
export interface Distribution {
  readonly name: string;
  /** The kubelet's program. */
  readonly program: string;
  readonly socket: string;
  readonly root: string;
  /** The runtime's CNI directory. */
  readonly cniDirectory: string;
  readonly network: string;
  readonly dataDir?: string;
  /** The kubelet's config file. */
  readonly config: string;
  /** Where the socket is named. By default that is the config file. */
  readonly socketIn?: 'flag' | 'drop-in';
  /** The Node's name, where it is not the host's. */
  readonly nodeName?: string;
  /** The host then has no firewall tool of its own. */
  readonly bundle?: { readonly folder: string; readonly backend: 'nft' | 'legacy' };
  /** A recursive bind of the kubelet's root. */
  readonly mirror?: string;
  /** The kubelet runs in a container, or both daemons run in the namespace of kubens. */
  readonly apart?: 'container' | 'kubens';
}

export const K3S_DATA = '/var/lib/rancher/k3s';
const K3S_BIN = `${K3S_DATA}/data/${'5e'.repeat(32)}/bin`;
const K3S_SOCKET = '/run/k3s/containerd/containerd.sock';
const MICROK8S = '/var/snap/microk8s';

const USUAL = {
  program: '/usr/bin/kubelet',
  socket: '/run/containerd/containerd.sock',
  root: '/var/lib/kubelet',
  cniDirectory: '/etc/cni/net.d',
};

export const K3S: Distribution = {
  name: 'k3s',
  program: `${K3S_BIN}/k3s`,
  socket: K3S_SOCKET,
  // As with `--kubelet-arg root-dir=…` and `--node-name`, which k3s erases from its command line.
  root: '/var/lib/edge/kubelet',
  nodeName: 'edge-1',
  cniDirectory: `${K3S_DATA}/agent/etc/cni/net.d`,
  network: 'cbr0',
  config: `${K3S_DATA}/agent/etc/kubelet.conf.d/00-k3s-defaults.conf`,
  bundle: { folder: `${K3S_BIN}/aux`, backend: 'legacy' },
};

export const K0S: Distribution = {
  ...USUAL,
  name: 'k0s',
  program: '/var/lib/k0s/bin/kubelet',
  socket: '/run/k0s/containerd.sock',
  root: '/var/lib/k0s/kubelet',
  network: 'kubernetes',
  config: '/run/k0s/kubelet/config.yaml',
  bundle: { folder: '/var/lib/k0s/bin', backend: 'nft' },
};

export const RKE2: Distribution = {
  ...USUAL,
  name: 'RKE2',
  program: '/var/lib/rancher/rke2/data/v1.34.3-rke2r1/bin/kubelet',
  socket: K3S_SOCKET,
  network: 'k8s-pod-network',
  config: '/var/lib/rancher/rke2/agent/etc/kubelet.conf.d/00-rke2-defaults.conf',
  socketIn: 'drop-in',
};

export const MICRO: Distribution = {
  name: 'MicroK8s',
  program: `${MICROK8S}/current/kubelite`,
  socket: `${MICROK8S}/common/run/containerd.sock`,
  root: `${MICROK8S}/common/var/lib/kubelet`,
  cniDirectory: `${MICROK8S}/current/args/cni-network`,
  network: 'microk8s-flannel-network',
  config: `${MICROK8S}/current/args/kubelet.yaml`,
  socketIn: 'flag',
};

export const EKS: Distribution = {
  ...USUAL,
  name: 'EKS AL2023',
  nodeName: 'ip-10-0-1-7.ec2.internal',
  network: 'aws-cni',
  config: '/etc/kubernetes/kubelet/config.json',
};

export const BOTTLEROCKET: Distribution = {
  ...USUAL,
  name: 'Bottlerocket',
  nodeName: 'i-0123456789abcdef0',
  network: 'aws-cni',
  config: '/etc/kubernetes/kubelet/config',
  socketIn: 'flag',
};

export const GKE: Distribution = {
  ...USUAL,
  name: 'GKE COS',
  program: '/home/kubernetes/bin/kubelet',
  network: 'k8s-pod-network',
  config: '/home/kubernetes/kubelet-config.yaml',
  socketIn: 'flag',
  mirror: '/home/kubernetes/containerized_mounter/rootfs/var/lib/kubelet',
};

export const KIND: Distribution = {
  ...USUAL,
  name: 'kind',
  network: 'kindnet',
  dataDir: '/run/cni-ipam-state',
  config: '/var/lib/kubelet/config.yaml',
  socketIn: 'flag',
};

export const TALOS: Distribution = {
  ...USUAL,
  name: 'Talos',
  program: '/usr/local/bin/kubelet',
  nodeName: 'talos-worker-1',
  network: 'cbr0',
  config: '/etc/kubernetes/kubelet.yaml',
  apart: 'container',
};

export const OPENSHIFT: Distribution = {
  ...USUAL,
  name: 'OpenShift',
  socket: '/var/run/crio/crio.sock',
  cniDirectory: '/etc/kubernetes/cni/net.d',
  network: 'multus-cni-network',
  config: '/etc/kubernetes/kubelet.conf',
  socketIn: 'flag',
  apart: 'kubens',
};
