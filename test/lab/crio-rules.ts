// Writes host ports into a lab host's firewall in the shapes that CRI-O gives them.
import type { LabHost } from './lab-host.ts';

export interface HostPort {
  sandbox: string;
  /** The pod's UID. */
  uid: string;
  address: string;
  port: number;
}

/** With the host's own tools, so that the test does not share the product's hash. */
async function hashOf(host: LabHost, input: string): Promise<string> {
  return (await host.run(['sh', '-c', 'openssl dgst -sha256 -binary | base32'], { input })).slice(0, 16);
}

/** Returns the hash that names its chains. */
export async function addChains(host: LabHost, { sandbox, uid, address, port }: HostPort): Promise<string> {
  const hash = await hashOf(host, `${sandbox}${port}TCP`);
  const comment = `-m comment --comment "k8s_shop_default_${uid}_0 hostport ${port}"`;
  for (const chain of ['KUBE-HOSTPORTS', 'CRIO-HOSTPORTS-MASQ'])
    await host.attempt(['iptables', '-t', 'nat', '-N', chain]);
  const input = [
    '*nat',
    `-N KUBE-HP-${hash}`,
    `-N CRIO-MASQ-${hash}`,
    `-I KUBE-HOSTPORTS ${comment} -m tcp -p tcp --dport ${port} -j KUBE-HP-${hash}`,
    `-I CRIO-HOSTPORTS-MASQ ${comment} -j CRIO-MASQ-${hash}`,
    `-A KUBE-HP-${hash} ${comment} -m tcp -p tcp -j DNAT --to-destination=${address}:80`,
    `-A CRIO-MASQ-${hash} ${comment} -m conntrack --ctorigdstport ${port} -m tcp -p tcp --dport 80 -s ${address} -d ${address} -j MASQUERADE`,
    'COMMIT\n',
  ].join('\n');
  await host.run(['iptables-restore', '--noflush'], { input });
  return hash;
}

/** Returns the hash in its comments. */
export async function addElements(host: LabHost, { sandbox, address, port }: HostPort): Promise<string> {
  const hash = await hashOf(host, sandbox);
  const target = 'ipv4_addr . inet_service';
  const script = `
    table ip crio-hostports {
      map hostports { type inet_proto . inet_service : ${target}; }
      map hostipports { type ipv4_addr . inet_proto . inet_service : ${target}; }
      set hairpins { type ipv4_addr . ipv4_addr; }
      chain hostports {}
    }
    flush chain ip crio-hostports hostports
    add rule ip crio-hostports hostports dnat ip addr . port to ip daddr . meta l4proto . th dport map @hostipports
    add rule ip crio-hostports hostports dnat ip addr . port to meta l4proto . th dport map @hostports
    add element ip crio-hostports hostports { tcp . ${port} comment "${hash}" : ${address} . 80 }
    add element ip crio-hostports hostipports { ${host.ip} . udp . ${port} comment "${hash}" : ${address} . 53 }
    add element ip crio-hostports hairpins { ${address} . ${address} comment "${hash}" }\n`;
  await host.run(['nft', '-f', host.write(host.file('crio.nft'), script)]);
  return hash;
}
