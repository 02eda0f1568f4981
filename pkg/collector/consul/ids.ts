// The IDs that Nomad gives to what it registers in Consul.
import { UUID } from '../../model/owner.ts';

/** `_nomad-task-<allocation>-<task or group>-<service>-<port>`. The later parts may have dashes of their own. */
const OF_ALLOCATION = new RegExp(`^_nomad-task-(${UUID})-`);
const SIDECAR = '-sidecar-proxy';

/** Undefined for any other service, such as those of Nomad's own agents. */
export const allocationOfService = (serviceId: string): string | undefined => OF_ALLOCATION.exec(serviceId)?.[1];

/** The service that a Connect sidecar belongs to. Undefined when this is no sidecar's ID. */
export const parentOfSidecar = (serviceId: string): string | undefined =>
  serviceId.endsWith(SIDECAR) ? serviceId.slice(0, -SIDECAR.length) : undefined;
