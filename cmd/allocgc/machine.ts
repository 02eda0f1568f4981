import { cgroupCollector } from '../../pkg/collector/cgroup/cgroup.ts';
import { cniCacheCollector } from '../../pkg/collector/cni-cache/cni-cache.ts';
import { csiCollector } from '../../pkg/collector/csi/csi.ts';
import { directoryCollector } from '../../pkg/collector/directory/directory.ts';
import { dockerCollector } from '../../pkg/collector/docker/docker.ts';
import { Engine } from '../../pkg/collector/docker/engine.ts';
import { ipamCollector } from '../../pkg/collector/ipam/ipam.ts';
import { iptablesCollector } from '../../pkg/collector/iptables/iptables.ts';
import { mountCollector } from '../../pkg/collector/mount/mount.ts';
import { netnsCollector } from '../../pkg/collector/netns/netns.ts';
import { processCollector } from '../../pkg/collector/process/process.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import { lockHost } from '../../pkg/host/flock.ts';
import { localHost } from '../../pkg/host/host.ts';
import { ledgerFile } from '../../pkg/host/ledger-file.ts';
import type { Machine } from '../../pkg/reconcile/reconciler.ts';
import { auditLog } from '../../pkg/report/audit-log.ts';
import { clientReader, findClientDirs } from '../../pkg/source/nomad/client.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { csiLayout } from '../../pkg/source/nomad/csi-layout.ts';
import { httpTransport } from '../../pkg/source/nomad/http.ts';
import { nomadSource } from '../../pkg/source/nomad/source.ts';
import { CGROUP_PARENTS, NOMAD_INTEREST } from '../../pkg/source/nomad/tasks.ts';
import type { Invocation } from './invocation.ts';

/** Wires the loop to the real host. */
export function realMachine({ config, hook }: Invocation): Machine & { engine: Engine } {
  const transport = httpTransport(readConnection(process.env));
  const host = localHost();
  const engine = new Engine(host);
  const dirs = findClientDirs(host, { dataDir: config.nomadDataDir, allocDir: config.nomadAllocDir });
  const readers = {
    processes: processCollector(NOMAD_INTEREST),
    client: clientReader(host, dirs),
    containers: dockerCollector(engine),
    rules: iptablesCollector(host),
    leases: ipamCollector(host),
    caches: cniCacheCollector(host),
    namespaces: netnsCollector(host),
    volumes: csiCollector(host, csiLayout(dirs.dataDir)),
    mounts: mountCollector(host),
    cgroups: cgroupCollector(host, CGROUP_PARENTS),
    directories: directoryCollector(host, dirs.allocDir),
  };
  return {
    sources: [nomadSource(readers, transport, process.env.NOMAD_ALLOC_ID)],
    clock: systemClock,
    ledger: ledgerFile(config.stateDir),
    audit: auditLog(config.stateDir),
    lock: () => lockHost(host),
    hook,
    engine,
  };
}
