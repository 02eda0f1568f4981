// A task driver plugin for Nomad. Under its usual name, `lab`, allocgc cannot list its tasks. A task runs the script in its variable SCRIPT.
// With CONTAINED set, it gets a mount namespace that binds its directory and volumes, as under Podman. Without, it
// leaves no trace of its allocation on the host, as a virtual machine may not.
//
// Under the name `podman` it stands in for Nomad's Podman driver, which the lab cannot install. It makes a real
// container as that driver does: the name, the three binds, the allocation's network namespace, the log FIFO, no label.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync } from 'node:fs';
import { callbackify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import protobuf from 'protobufjs';

// The few fields that matter here, with the numbers that Nomad's plugin protocol gives them.
const { root } = protobuf.parse(`syntax = "proto3";
  message Empty {}
  message Info { int32 type = 1; repeated string api_versions = 2; string version = 3; string name = 4; }
  message Wrapped { Empty value = 1; }
  message Spec {
    message Fields { map<string, Spec> fields = 1; }
    message Field { string name = 1; string type = 2; }
    message Blocks { string name = 1; Spec nested = 4; }
    Fields object = 1; Field field = 3; Blocks blocks = 6;
  }
  message Schema { Spec spec = 1; }
  message Fingerprint { int32 health = 2; string description = 3; }
  message Mount { string host_path = 2; }
  message Network { string path = 2; }
  message Task {
    string id = 1; string name = 2; map<string, string> env = 4; repeated Mount mounts = 7; string alloc_dir = 10;
    string stdout_path = 11; string alloc_id = 15; Network network = 16;
  }
  message Capabilities { message Offered { repeated int32 network_modes = 4; } Offered value = 1; }
  message Start { Task task = 1; }
  message Started { message Handle { int32 version = 1; Task config = 2; int32 state = 3; } Handle handle = 3; }
  message Target { string id = 1; }`);

const [DRIVER, HEALTHY, RUNNING] = [2, 2, 1];
const CONTAIN = 'mount -t tmpfs none /mnt; i=0; for d; do i=$((i+1)); mkdir /mnt/$i; mount --bind "$d" /mnt/$i; done;';
/** Nomad refuses a task whose config is empty. */
const SCHEMA = { spec: { object: { fields: { note: { field: { name: 'note', type: 'string' } } } } } };
const SOCKET = { object: { fields: { socket_path: { field: { name: 'socket_path', type: 'string' } } } } };
const SETTINGS = { spec: { object: { fields: { socket: { blocks: { name: 'socket', nested: SOCKET } } } } } };
const [HOST_NETWORK, GROUP_NETWORK] = [0, 1];
const NAME = process.argv[2] ?? 'lab';
const tasks = new Map();

/** Returns the command that waits for the container to end. */
function startContainer({ name, allocId, allocDir, env, stdoutPath, network }) {
  const { command, run, uid } = JSON.parse(env.PODMAN);
  const container = `${name}-${allocId}`;
  const binds = ['alloc:/alloc', `${name}/local:/local`, `${name}/secrets:/secrets`];
  const flags = [
    ...['run', '--detach', `--name=${container}`, `--env=NOMAD_ALLOC_ID=${allocId}`],
    ...binds.map((bind) => `--volume=${allocDir}/${bind}`),
    `--network=${network?.path ? `ns:${network.path}` : 'none'}`,
    ...['--log-driver=k8s-file', `--log-opt=path=${stdoutPath}`],
  ];
  chownSync(stdoutPath, uid, uid);
  execFileSync(command[0], [...command.slice(1), ...flags, ...run], { cwd: '/' });
  return [...command, 'wait', '--interval=2s', container];
}

function start({ task }) {
  const { SCRIPT, CONTAINED } = task.env;
  const paths = [`${task.allocDir}/alloc`, ...task.mounts.map(({ hostPath }) => hostPath)];
  const script = CONTAINED
    ? ['unshare', '--mount', '--propagation=slave', 'sh', '-ec', `${CONTAIN} ${SCRIPT}`, '-', ...paths]
    : ['sh', '-c', SCRIPT];
  const [program, ...args] = NAME === 'podman' ? startContainer(task) : script;
  const child = spawn(program, args, { detached: true, stdio: 'ignore', cwd: '/' });
  tasks.set(task.id, { child, exited: once(child, 'exit') });
  return { handle: { version: 1, config: task, state: RUNNING } };
}

const [BASE, TASKS] = ['base.proto.BasePlugin', 'drivers.proto.Driver'].map(
  (name) => `hashicorp.nomad.plugins.${name}`,
);
const calls = {
  [`${BASE}/PluginInfo`]: [
    'Empty',
    'Info',
    () => ({ type: DRIVER, apiVersions: ['0.1.0'], version: '0.1.0', name: NAME }),
  ],
  [`${BASE}/ConfigSchema`]: ['Empty', 'Schema', () => SETTINGS],
  [`${BASE}/SetConfig`]: ['Empty', 'Empty', () => ({})],
  [`${TASKS}/TaskConfigSchema`]: ['Empty', 'Schema', () => SCHEMA],
  [`${TASKS}/Capabilities`]: [
    'Empty',
    'Capabilities',
    () => ({ value: { networkModes: [HOST_NETWORK, GROUP_NETWORK] } }),
  ],
  [`${TASKS}/StartTask`]: ['Start', 'Started', start],
  [`${TASKS}/WaitTask`]: ['Target', 'Wrapped', ({ id }) => tasks.get(id).exited.then(() => ({ value: {} }))],
  [`${TASKS}/StopTask`]: ['Target', 'Empty', ({ id }) => (tasks.get(id)?.child.kill(), {})],
  [`${TASKS}/DestroyTask`]: ['Target', 'Empty', () => ({})],
  'plugin.GRPCController/Shutdown': ['Empty', 'Empty', () => (setImmediate(() => process.exit()), {})],
};
const streams = {
  [`${TASKS}/Fingerprint`]: (stream) => stream.write({ health: HEALTHY, description: 'ready' }),
  [`${TASKS}/TaskEvents`]: () => undefined,
  [`${TASKS}/TaskStats`]: () => undefined,
};

const server = new Server();
function register(name, input, output, handle, type) {
  const encode = (message) => Buffer.from(root.lookupType(output).encode(message).finish());
  server.register(`/${name}`, handle, encode, (bytes) => root.lookupType(input).decode(bytes), type);
}
for (const [name, [input, output, handle]] of Object.entries(calls))
  register(
    name,
    input,
    output,
    callbackify(async ({ request }) => handle(request)),
    'unary',
  );
for (const [name, handle] of Object.entries(streams)) register(name, 'Empty', 'Fingerprint', handle, 'serverStream');

const socket = `/run/driver-${process.pid}.sock`;
server.bindAsync(`unix://${socket}`, ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
  console.log(`1|2|unix|${socket}|grpc`);
});
