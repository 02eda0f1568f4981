import type { KubeletSettings } from './kubelet-settings.ts';

/**
 * The Node's name when none is given. Any name must still be proved to be this host's before it is believed.
 * @param kubelet undefined while none has been seen to run
 * @param storedCluster the cluster that the ledger has, which ends with the name that it was proved under
 */
export function defaultNodeName(hostName: string, kubelet?: KubeletSettings, storedCluster = ''): string {
  const stored = / as node (\S+)$/.exec(storedCluster)?.[1];
  if (stored === hostName) return hostName;
  return kubelet?.nodeName ?? (kubelet && !kubelet.isEarly ? undefined : stored) ?? hostName;
}
