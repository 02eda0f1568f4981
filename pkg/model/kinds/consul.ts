import type { OfKind, ResourceRef } from './common.ts';

/** Begins the ID of an `AgentService`. The controller's resources of the same kind never have it. */
export const ON_AGENT = 'consul-agent/';

/** A service or a sidecar on this node's Consul agent. Its checks go with it. */
export interface AgentService extends OfKind<'service', 'deregister'> {
  readonly via: 'consul-agent';
  readonly allocation: string;
  readonly serviceId: string;
  /** Consul Enterprise only. */
  readonly consulNamespace?: string;
}

export const isAgentService = ({ kind, id }: ResourceRef): boolean => kind === 'service' && id.startsWith(ON_AGENT);
