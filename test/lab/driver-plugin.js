// A task driver plugin for Nomad, whose tasks allocgc cannot list. A task runs the script in its variable SCRIPT.
// With CONTAINED set, it gets a mount namespace that binds its directory and volumes, as under Podman. Without, it
// leaves no trace of its allocation on the host, as a virtual machine may not.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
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
    Fields object = 1; Field field = 3;
  }
  message Schema { Spec spec = 1; }
  message Fingerprint { int32 health = 2; string description = 3; }
  message Mount { string host_path = 2; }
  message Task { string id = 1; map<string, string> env = 4; repeated Mount mounts = 7; string alloc_dir = 10; }
  message Start { Task task = 1; }
  message Started { message Handle { int32 version = 1; Task config = 2; int32 state = 3; } Handle handle = 3; }
  message Target { string id = 1; }`);

const [DRIVER, HEALTHY, RUNNING] = [2, 2, 1];
const CONTAIN = 'mount -t tmpfs none /mnt; i=0; for d; do i=$((i+1)); mkdir /mnt/$i; mount --bind "$d" /mnt/$i; done;';
/** Nomad refuses a task whose config is empty. */
const SCHEMA = { spec: { object: { fields: { note: { field: { name: 'note', type: 'string' } } } } } };
const tasks = new Map();

function start({ task }) {
  const { SCRIPT, CONTAINED } = task.env;
  const paths = [`${task.allocDir}/alloc`, ...task.mounts.map(({ hostPath }) => hostPath)];
  const [program, ...args] = CONTAINED
    ? ['unshare', '--mount', '--propagation=slave', 'sh', '-ec', `${CONTAIN} ${SCRIPT}`, '-', ...paths]
    : ['sh', '-c', SCRIPT];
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
    () => ({ type: DRIVER, apiVersions: ['0.1.0'], version: '0.1.0', name: 'lab' }),
  ],
  [`${BASE}/ConfigSchema`]: ['Empty', 'Schema', () => SCHEMA],
  [`${BASE}/SetConfig`]: ['Empty', 'Empty', () => ({})],
  [`${TASKS}/TaskConfigSchema`]: ['Empty', 'Schema', () => SCHEMA],
  [`${TASKS}/Capabilities`]: ['Empty', 'Wrapped', () => ({ value: {} })],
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
  register(name, input, output, async ({ request }, done) => done(null, await handle(request)), 'unary');
for (const [name, handle] of Object.entries(streams)) register(name, 'Empty', 'Fingerprint', handle, 'serverStream');

const socket = `/run/driver-${process.pid}.sock`;
server.bindAsync(`unix://${socket}`, ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
  console.log(`1|2|unix|${socket}|grpc`);
});
