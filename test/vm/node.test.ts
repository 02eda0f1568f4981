// One node's life, from the last release's package to a purge. Booting is slow, so each part goes on from the one before.
import { randomUUID } from 'node:crypto';
import { beforeAll, expect, test } from '@jest/globals';
import { IDLE, IMAGE } from '../lab/docker.ts';
import { cgroups, inventory, kindsLeft, mountsNaming, processesRunning } from '../lab/inventory.ts';
import { dockerTask, scriptJob, seconds } from '../lab/jobs.ts';
import { Machine } from '../lab/machine.ts';
import { packaged, releasedDeb } from '../lab/packages.ts';
import { until } from '../lab/wait.ts';
import { SystemdNomad } from './nomad.ts';
import { Service } from './service.ts';

const SETTINGS = '/etc/allocgc/agent.yaml';
const BRIDGE = { Networks: [{ Mode: 'bridge' }] };
const ALONE = { others: [] };

let machine: Machine;
let nomad: SystemdNomad;
let agent: Service;
let failed: string | undefined;

beforeAll(async () => {
  machine = await Machine.boot();
  [nomad, agent] = [new SystemdNomad(machine), new Service(machine)];
}, 20 * 60_000);

/** The leak that an operator holds. The machine keeps its ID, so that a later run can go on from any part. */
const heldLeak = () => machine.sh('cat /root/held');

function part(title: string, play: () => Promise<void>): void {
  const guarded = async () => {
    if (failed) throw new Error(`not reached, because this part failed: ${failed}`);
    failed = title;
    await play().catch(async (error) => {
      process.stderr.write(`logs of "${title}" are in ${await machine.keepLogs(title)}\n`);
      throw error;
    });
    failed = undefined;
    process.stderr.write(`passed: ${title}\n`);
  };
  test(title, guarded, 30 * 60_000);
}

/** A shell with a child, and a daemon that only its cgroup ties to the task. */
const sleepers = (n: number) => `(setsid sleep ${n}1 </dev/null >/dev/null 2>&1 &); sleep ${n}2 & wait`;
const sleeping = () => processesRunning(machine, '^sleep [0-9]00');
const cgroupsOf = async (id: string) => (await cgroups(machine)).filter((path) => path.includes(id));
const everythingOf = async (id: string) => [
  ...(await kindsLeft(machine, id)),
  ...(await mountsNaming(machine, id)),
  ...(await cgroupsOf(id)),
];

/** Fails the restore of web jobs, and returns the first one's replacement once that runs behind a dead port. */
async function shadow(job: string, port: number, ...ids: string[]): Promise<string> {
  await nomad.failRestore(...ids);
  const replacement = await nomad.awaitAllocation(job, 'running', ...ids);
  await nomad.allTasksRun(replacement);
  expect(await kindsLeft(machine, ids[0])).toEqual(expect.arrayContaining(['rules', 'leases', 'caches']));
  expect(await machine.answer(port)).toBeUndefined();
  return replacement;
}

part('the released package, installed before Nomad, finds Nomad once that has started', async () => {
  expect(await machine.sh('cat /proc/1/comm; stat -fc %T /sys/fs/cgroup')).toBe('systemd\ncgroup2fs');
  await machine.install(await releasedDeb());
  await machine.sh(`printf 'grace: 10s\\nexemptJobs: [precious]\\n' >>${SETTINGS}`);
  await machine.sh('echo ALLOCGC_INTERVAL=15s >>/etc/allocgc/agent.env');
  await until('it has found no scheduler', async () => (await agent.log()).includes('found no Nomad client'));
  await nomad.start();
  await agent.ready();
});

part('the released agent finds two failed restores, and an operator holds one', async () => {
  const [old, held] = await Promise.all([nomad.runWeb('first', 8082, ALONE), nomad.runWeb('kept', 8083, ALONE)]);
  await machine.put('/root/held', held);
  await shadow('first', 8082, old, held);
  await agent.sees(old, 'Confirmed Terminated');
  await machine.run(['allocgc', 'hold', held]);
  await agent.sees(held, 'Held Terminated');
});

part('an upgrade keeps the settings, a hold and the history, and the new agent runs', async () => {
  const held = await heldLeak();
  await machine.run(['allocgc', 'sweep', await nomad.awaitAllocation('first', 'failed')]);
  const settings = () => machine.sh('cd /etc/allocgc; stat -c "%n %a" *; cat *');
  const before = { settings: await settings(), audit: await agent.audit(), pid: await agent.show('MainPID') };
  expect(before.audit.map(({ step }) => step)).toContain('lease');

  const deb = await packaged('.deb');
  await machine.install(deb);
  // The files on the machine are the new package's, whatever its version says.
  await machine.sh('dpkg-deb --fsys-tarfile /tmp/allocgc.deb | tar -C / --compare ./usr/lib/allocgc');
  expect([before.pid, '0']).not.toContain(await agent.show('MainPID'));
  await agent.ready();
  await agent.sees(held, 'Held Terminated');
  expect([await settings(), await agent.history()]).toEqual([before.settings, before.audit]);
  expect((await agent.log()).match(/.*"started; .*/g)!.at(-1)).toContain('precious');
  expect([await agent.show('UnitFileState'), await agent.show('NeedDaemonReload')]).toEqual(['enabled', 'no']);
});

part("the unit shares the host's namespaces, and heals a failed restore with nobody watching", async () => {
  const namespaces = (pid: string) => machine.sh('readlink /proc/$1/ns/*', pid);
  expect(await namespaces(await agent.show('MainPID'))).toBe(await namespaces('1'));

  const [old, neighbour] = await Promise.all(['first', 'kept'].map((job) => nomad.awaitAllocation(job, 'running')));
  const held = await heldLeak();
  const replacement = await shadow('first', 8082, old);
  const others = () => Promise.all([inventory(machine, neighbour), inventory(machine, held)]);
  const before = await others();
  await machine.sh(`sed -i 's/^mode: report/mode: enforce/' ${SETTINGS}; systemctl restart allocgc`);
  await agent.sees(old, 'Collected Terminated');
  expect([await kindsLeft(machine, old), await machine.answer(8082)]).toEqual([[], replacement]);
  expect(await others()).toEqual(before);
  for (const job of ['first', 'kept']) await nomad.stopJob(job);
});

part('exec and raw_exec orphans go with their cgroups and mounts, and live neighbours stay', async () => {
  const runBoth = (name: string, n: number, group = {}) =>
    Promise.all([
      nomad.run(scriptJob(`${name}-exec`, 'exec', sleepers(n), group)),
      nomad.run(scriptJob(`${name}-raw`, 'raw_exec', sleepers(n + 100))),
    ]);
  const live = await runBoth('live', 100);
  await nomad.saveState();
  const orphans = await runBoth('orphan', 300, BRIDGE);
  await machine.run(['allocgc', 'pause']);
  await nomad.abandon({ 'orphan-exec': orphans[0], 'orphan-raw': orphans[1] });
  expect(await sleeping()).toHaveLength(8);
  for (const id of [...orphans, ...live]) {
    expect(await cgroupsOf(id)).toEqual([`/sys/fs/cgroup/nomad.slice/share.slice/${id}.main.scope`]);
    expect(await mountsNaming(machine, id)).not.toEqual([]);
  }
  const ofTheLive = async () => [
    await machine.sh('pgrep -f "^sleep [12]00"'),
    await Promise.all(live.map(everythingOf)),
  ];
  const before = await ofTheLive();

  await machine.run(['allocgc', 'resume']);
  for (const id of orphans) await agent.sees(id, 'Collected');
  expect(await sleeping()).toEqual(['sleep 1001', 'sleep 1002', 'sleep 2001', 'sleep 2002']);
  for (const id of orphans) {
    expect([await kindsLeft(machine, id), await cgroupsOf(id)]).toEqual([[], []]);
    expect(await agent.stepsOf(id)).toEqual(expect.arrayContaining(['stop', 'helper']));
  }
  // Nomad keeps the directory of an allocation that its servers know, with the mounts under it.
  for (const job of ['orphan-exec', 'orphan-raw']) await nomad.stopJob(job, true);
  await nomad.forget(...orphans);
  for (const id of orphans) await until('its mounts are gone', async () => (await everythingOf(id)).length === 0);
  expect(await ofTheLive()).toEqual(before);
  for (const job of ['live-exec', 'live-raw']) await nomad.stopJob(job);
});

part('after a power cut in the middle of a teardown, the agent starts at boot and the node comes clean', async () => {
  // The leader ends at its signal. The other task ignores its own, so the teardown waits for it.
  const stubborn = dockerTask('stubborn', IDLE.replace('exit', '""'), { KillTimeout: seconds(1800) });
  const id = await nomad.runWeb('cut', 8084, { others: [stubborn], group: { Update: { ProgressDeadline: 0 } } });
  await nomad.allTasksRun(id);
  await nomad.abandon({ cut: id });
  const signals = async () => (await agent.audit()).filter(({ owner }) => owner.id === id);
  await until('both tasks have had their signal', async () => (await signals()).length === 2);
  await agent.sees(id, 'Collecting');
  const left = await inventory(machine, id);
  // The client has removed the sandbox itself, and left both tasks.
  expect(left.containers.map((line) => line.split(' ')[1]).sort()).toEqual(['exited', 'running']);
  expect(Object.keys(left)).toEqual(expect.arrayContaining(['rules', 'leases', 'caches', 'processes']));
  const before = await agent.audit();
  expect(await agent.stepsOf(id)).toEqual(['stop']);
  const bootId = () => machine.sh('cat /proc/sys/kernel/random/boot_id');
  const firstBoot = await bootId();

  await machine.cutPower();
  await machine.powerOn();
  expect(await bootId()).not.toBe(firstBoot);
  await agent.sees(id, 'Collected');
  expect([await kindsLeft(machine, id), await cgroupsOf(id)]).toEqual([[], []]);
  expect(await agent.stepsOf(id)).toEqual(expect.arrayContaining(['container', 'cni-cache']));
  expect((await agent.history()).slice(0, before.length)).toEqual(before);
  expect(await machine.sh('ls /var/lib/allocgc')).not.toContain('damaged');
  const held = await heldLeak();
  await agent.sees(held, 'Held');

  const startOf = async (unit: string, property: string) => Number(await machine.show(unit, property));
  const started = await startOf('allocgc', 'InactiveExitTimestampMonotonic');
  for (const unit of ['docker', 'nomad']) {
    expect(await startOf(unit, 'ActiveEnterTimestampMonotonic')).toBeLessThanOrEqual(started);
  }
  expect(await agent.show('NRestarts')).toBe('0');

  await machine.run(['allocgc', 'release', held]);
  await agent.sees(held, 'Collected');
  await until('the node is clean', async () => {
    const { status, stdout, stderr } = await machine.attempt(['allocgc', 'scan']);
    if (status !== 0 || stderr.includes('cannot')) throw new Error(stdout + stderr);
    return true;
  });
});

part('the agent does not start a stopped Docker, and sees again when Docker and Nomad start after it', async () => {
  await machine.systemctl('stop', 'nomad');
  await machine.systemctl('stop', 'docker.service');
  await machine.systemctl('restart', 'allocgc');
  const since = (await agent.log()).length;
  await until('it says that it is blind', async () => (await agent.log()).slice(since).includes('Docker is stopped'));
  expect(await machine.show('docker.socket', 'ActiveState')).toBe('active');
  expect(await machine.show('docker.service', 'ActiveState')).toBe('inactive');

  const pid = await agent.show('MainPID');
  await machine.systemctl('start', 'docker');
  await nomad.startClient();
  await agent.ready();
  expect(await agent.show('MainPID')).toBe(pid);
});

part(
  "Podman starts by its socket, a dead allocation's container goes with its scopes, and a user's stays",
  async () => {
    const id = randomUUID();
    const scopes = (container: string) => machine.sh('find /sys/fs/cgroup -type d -name "libpod-*$1*"', container);
    // As Nomad's driver makes them: no label, and the allocation's folders bound.
    const [leaked, own] = (
      await machine.sh(
        `tar -C /opt/image -c . | podman import --quiet - "$3" >/dev/null
       mkdir -p "$2/alloc/logs" "$2/main/local" "$2/main/secrets"
       podman run --detach --name "main-$1" --cgroup-parent nomad.slice --network none \\
         -v "$2/alloc:/alloc" -v "$2/main/local:/local" -v "$2/main/secrets:/secrets" "$3" /bin/sh -c "$4"
       podman run --detach --name "mine-$1" --network none "$3" /bin/sh -c "$4"
       systemctl stop podman.service; systemctl start podman.socket`,
        id,
        `${nomad.dataDir}/alloc/${id}`,
        `localhost/${IMAGE}`,
        IDLE,
      )
    ).split('\n');
    expect(await scopes(leaked)).toContain('/nomad.slice/');
    await agent.sees(id, 'Held Forgotten');
    await machine.run(['allocgc', 'sweep', id]);
    await agent.sees(id, 'Collected');
    expect(await machine.sh('podman ps --all --no-trunc --format "{{.ID}} {{.State}}"')).toBe(`${own} running`);
    await until('its scopes are gone', async () => (await scopes(leaked)) === '');
  },
);

part('removal stops the agent, a new install starts it, and a purge leaves only the ledger and history', async () => {
  await nomad.run(scriptJob('last', 'raw_exec', 'exec sleep 9001'));
  const settings = await machine.sh(`cat ${SETTINGS}`);
  await machine.run(['dpkg', '--remove', 'allocgc']);
  expect([await agent.show('ActiveState'), await processesRunning(machine, '^/usr/lib/allocgc')]).toEqual([
    'inactive',
    [],
  ]);

  await machine.install(await packaged('.deb'));
  expect([await agent.show('ActiveState'), await machine.sh(`cat ${SETTINGS}`)]).toEqual(['active', settings]);
  await agent.ready();

  // An agent that an operator has stopped stays so through an upgrade.
  await machine.systemctl('stop', 'allocgc');
  await machine.run(['dpkg', '--install', '/tmp/allocgc.deb']);
  expect(await agent.show('ActiveState')).toBe('inactive');

  await machine.run(['dpkg', '--purge', 'allocgc']);
  expect(await machine.sh('find /etc /usr /var/lib/systemd /var/lib/dpkg -name "allocgc*"')).toBe('');
  expect(await machine.sh('ls /var/lib/allocgc')).toMatch(/audit\.log.*ledger\.json/s);
  expect([await agent.show('LoadState'), await sleeping()]).toEqual(['not-found', ['sleep 9001']]);
});
