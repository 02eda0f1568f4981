// csi-plugin.js DIR [unstaged]: a CSI node plugin whose volumes are in DIR/volumes: directories, or links to devices.
// A staged block volume has a file in DIR/sessions. An inline volume is in DIR/inline, until it is unpublished.
// It records its calls in DIR/calls.log, and obeys DIR/fault.json: {"method", "volumeId", "does": "fail" | "hang"}.
// Its "volumeId" may be a list.
import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  rmdirSync,
  rmSync,
  statSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { Server, ServerCredentials, status } from '@grpc/grpc-js';
import protobuf from 'protobufjs';

const [dir, unstaged] = process.argv.slice(2);

// The few fields that matter here, with the numbers that the CSI specification gives them.
const { root } = protobuf.parse(`syntax = "proto3";
  message Empty {}
  message Info { string name = 1; string vendor_version = 2; }
  message Plugin { string type = 1; string name = 2; repeated string supported_versions = 4; }
  message Probe { message Flag { bool value = 1; } Flag ready = 1; }
  message Capabilities { message Rpc { int32 type = 1; } message One { Rpc rpc = 1; } repeated One capabilities = 1; }
  message NodeInfo { string node_id = 1; }
  message Stage { string volume_id = 1; string path = 3; }
  message Publish { string volume_id = 1; string staging = 3; string path = 4; map<string, string> context = 8; }
  message Release { string volume_id = 1; string path = 2; }`);

const isMounted = (path) => readFileSync('/proc/self/mountinfo', 'utf8').includes(` ${path} `);
const run = (...args) => execFileSync('/bin/busybox', args, { stdio: 'pipe' });

function volume(id) {
  if (!existsSync(`${dir}/volumes/${id}`)) throw new Error(`there is no volume ${id}`);
  return `${dir}/volumes/${id}`;
}

function bind(from, to) {
  mkdirSync(to, { recursive: true });
  if (!isMounted(to)) run('mount', '--bind', from, to);
}

const isBlock = (id) => statSync(volume(id)).isBlockDevice();
/** The kubelet makes up the ID of an inline volume. */
const isInline = (id) => /^csi-[0-9a-f]{64}$/.test(id);
const session = (id) => `${dir}/sessions/${id}`;

function touch(path) {
  mkdirSync(dirname(path), { recursive: true });
  appendFileSync(path, '');
}

function stage({ volumeId, path }) {
  if (isBlock(volumeId)) touch(session(volumeId));
  else bind(volume(volumeId), path);
}

function publish({ volumeId, staging, path, context }) {
  if (context['csi.storage.k8s.io/ephemeral'] === 'true') {
    mkdirSync(`${dir}/inline/${volumeId}`, { recursive: true });
    bind(`${dir}/inline/${volumeId}`, path);
  } else if (!isBlock(volumeId)) {
    bind(staging || volume(volumeId), path);
  } else if (!isMounted(path)) {
    if (staging && !existsSync(session(volumeId))) throw new Error(`${volumeId} is not staged`);
    touch(path);
    run('mount', '--bind', realpathSync(volume(volumeId)), path);
  }
}

/** The specification has the plugin remove the target. A directory with files in it fails the call. */
function unpublish({ volumeId, path }) {
  if (!isInline(volumeId)) volume(volumeId);
  if (isMounted(path)) run('umount', path);
  if (existsSync(path)) (statSync(path).isDirectory() ? rmdirSync : rmSync)(path);
  if (isInline(volumeId)) rmSync(`${dir}/inline/${volumeId}`, { recursive: true, force: true });
}

function unstage({ volumeId, path }) {
  if (isBlock(volumeId)) rmSync(session(volumeId), { force: true });
  else if (isMounted(path)) run('umount', path);
}

const STAGE_UNSTAGE_VOLUME = 1;
const NAME = 'lab.allocgc.dev';
const methods = {
  // A kubelet finds it through the same socket.
  'pluginregistration.Registration/GetInfo': [
    'Empty',
    'Plugin',
    () => ({ type: 'CSIPlugin', name: NAME, supportedVersions: ['1.0.0'] }),
  ],
  'pluginregistration.Registration/NotifyRegistrationStatus': ['Empty', 'Empty', () => undefined],
  'csi.v1.Identity/GetPluginInfo': ['Empty', 'Info', () => ({ name: NAME, vendorVersion: '1' })],
  'csi.v1.Identity/GetPluginCapabilities': ['Empty', 'Empty', () => undefined],
  'csi.v1.Identity/Probe': ['Empty', 'Probe', () => ({ ready: { value: true } })],
  'csi.v1.Node/NodeGetInfo': ['Empty', 'NodeInfo', () => ({ nodeId: 'lab' })],
  'csi.v1.Node/NodeGetCapabilities': [
    'Empty',
    'Capabilities',
    () => ({ capabilities: unstaged ? [] : [{ rpc: { type: STAGE_UNSTAGE_VOLUME } }] }),
  ],
  'csi.v1.Node/NodeStageVolume': ['Stage', 'Empty', stage],
  'csi.v1.Node/NodePublishVolume': ['Publish', 'Empty', publish],
  'csi.v1.Node/NodeUnpublishVolume': ['Release', 'Empty', unpublish],
  'csi.v1.Node/NodeUnstageVolume': ['Release', 'Empty', unstage],
};

const server = new Server();
for (const [name, [input, output, handle]] of Object.entries(methods)) {
  const method = name.split('/')[1];
  const answer = ({ request, metadata }, done) => {
    const { volumeId, path } = request;
    const call = { method, volumeId, path, at: Date.now(), client: metadata.get('user-agent')[0] };
    if (volumeId) appendFileSync(`${dir}/calls.log`, `${JSON.stringify(call)}\n`);
    const fault = existsSync(`${dir}/fault.json`) ? JSON.parse(readFileSync(`${dir}/fault.json`, 'utf8')) : {};
    const does = fault.method === method && [fault.volumeId].flat().includes(volumeId) ? fault.does : undefined;
    if (does === 'hang') return;
    try {
      if (does === 'fail') throw new Error('the test made this call fail');
      done(null, handle(request) ?? {});
    } catch (error) {
      done({ code: status.INTERNAL, details: error.message });
    }
  };
  const encode = (message) => Buffer.from(root.lookupType(output).encode(message).finish());
  server.register(`/${name}`, answer, encode, (bytes) => root.lookupType(input).decode(bytes), 'unary');
}

const socket = process.env.CSI_ENDPOINT.replace('unix://', '');
rmSync(socket, { force: true });
server.bindAsync(`unix://${socket}`, ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit());
