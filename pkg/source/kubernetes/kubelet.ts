import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { z } from 'zod';
import { listing } from '../../collector/batch.ts';
import { isListening } from '../../collector/csi/plugin.ts';
import { subdirectories, unlessAbsent } from '../../host/files.ts';
import { grpcService } from '../../host/grpc.ts';
import type { Host } from '../../host/host.ts';
import { argumentsOf, type ProcessFacts, programOf, walkProcesses } from '../../host/processes.ts';
import type { Reader } from '../../model/collector.ts';

const DEFAULT_ROOT = '/var/lib/kubelet';
const CRI_SOCKETS = ['/run/k3s/containerd/containerd.sock', '/run/crio/crio.sock', '/run/cri-dockerd.sock'];
const CONTAINERD = '/run/containerd/containerd.sock';
const REGISTRY_MS = 2000;

/** The local kubelet, as the host shows it. */
export interface Kubelet {
  readonly root: string;
  /** Its process, as `pid@start`. Absent while it is not running. */
  readonly process?: string;
  /** The UIDs of the pods that have a directory. */
  readonly pods: ReadonlySet<string>;
  /** What a Node object of this very host would say. */
  readonly bootId: string;
  readonly addresses: readonly string[];
}

const kubeletIn = (processes: readonly ProcessFacts[]): ProcessFacts | undefined =>
  processes.find((process) => /^(kubelet|k3s)$/.test(programOf(process)));

function flagOf(process: ProcessFacts | undefined, flag: string): string | undefined {
  const args = (process ? argumentsOf(process) : []).flatMap((arg) => arg.split(/=(.*)/, 2));
  return args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined;
}

export interface KubeletSetup {
  readonly root: string;
  readonly criEndpoint: string;
  /** A kubelet runs here, or has left pods. */
  readonly present: boolean;
}

/** What is not given comes from the running kubelet's flags, or from the usual places. */
export function findKubelet(host: Host, given: { root?: string; criEndpoint?: string }): KubeletSetup {
  const kubelet = kubeletIn(walkProcesses());
  const root = host.resolve(given.root ?? flagOf(kubelet, '--root-dir') ?? DEFAULT_ROOT);
  if (given.root && !existsSync(host.at(`${root}/pods`))) throw new Error(`--kubelet-root: ${root} has no folder pods`);
  const endpoint =
    given.criEndpoint ??
    flagOf(kubelet, '--container-runtime-endpoint') ??
    CRI_SOCKETS.find((socket) => existsSync(host.at(socket)));
  return {
    root,
    criEndpoint: (endpoint ?? CONTAINERD).replace(/^unix:\/\//, ''),
    present: kubelet !== undefined || subdirectories(host.at(`${root}/pods`)).length > 0,
  };
}

/** Lists exactly one kubelet. */
export function kubeletReader(host: Host, root: string): Reader<Kubelet> {
  return {
    name: 'the kubelet',
    list: (observation) =>
      listing(() => {
        const kubelet = kubeletIn(observation.once(walkProcesses));
        const bootId = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
        const addresses = Object.values(networkInterfaces()).flatMap((all) => all?.map(({ address }) => address) ?? []);
        const pods = new Set(subdirectories(host.at(`${root}/pods`)));
        return [{ root, pods, process: kubelet && `${kubelet.pid}@${kubelet.started}`, bootId, addresses }];
      }),
  };
}

const registration = grpcService(
  'pluginregistration.Registration',
  'message Info { string name = 2; string endpoint = 3; }',
);
const info = z.object({ name: z.string(), endpoint: z.string() });

/** Finds the socket of a CSI driver that answers: in its usual place, or where it has told the kubelet. */
export function pluginFinder(host: Host, root: string): (driver: string) => Promise<string | undefined> {
  const registered = async (driver: string): Promise<string[]> => {
    const registry = `${root}/plugins_registry`;
    const sockets = (unlessAbsent(() => readdirSync(host.at(registry))) ?? []).map((name) => `${registry}/${name}`);
    const endpoints = sockets.map(async (socket) => {
      const call = {
        socket: host.at(socket),
        method: 'GetInfo',
        types: ['Empty', 'Info'] as const,
        request: {},
        timeoutMs: REGISTRY_MS,
      };
      const plugin = info.safeParse(await registration(call).catch(() => undefined)).data;
      return plugin?.name === driver ? [host.resolve(plugin.endpoint || socket)] : [];
    });
    return (await Promise.all(endpoints)).flat();
  };
  return async (driver) => {
    const usual = `${root}/plugins/${driver}/csi.sock`;
    if (await isListening(host.at(usual))) return usual;
    for (const socket of await registered(driver)) if (await isListening(host.at(socket))) return socket;
    return undefined;
  };
}
