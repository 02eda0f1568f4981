import { describe, expect, test } from '@jest/globals';
import { settingsOf } from '../../../../pkg/source/kubernetes/kubelet-settings.ts';

describe("the kubelet's socket", () => {
  const config = (name: string) => `kind: KubeletConfiguration\ncontainerRuntimeEndpoint: unix:///${name}.sock`;
  const FILES: Record<string, string> = {
    '/config.yaml': `${config('file')}\nruntimeRequestTimeout: 15m0s`,
    '/plain.json': '{"kind": "KubeletConfiguration"}',
    '/broken.yaml': 'containerRuntimeEndpoint: [',
    '/d/10.conf': config('first'),
    '/d/20.conf': config('last'),
    '/d/30.conf': 'maxPods: 5',
    '/d/40.conf.old': config('ignored'),
    '/args/kubelet':
      '#--root-dir=/old\n--root-dir=${SNAP_COMMON}/kubelet\n--container-runtime-endpoint "$SNAP_COMMON/c.sock"\n',
    '/k3s/agent/etc/kubelet.conf.d/00-k3s-defaults.conf': config('k3s'),
    '/saved.yaml': `\uFEFF---\r\n${config('saved').replace('\n', '\r\n')} # ours\r\n---\r\nkind: Other\r\n`,
    '/wide.yaml': Buffer.from(config('wide'), 'utf16le').toString(),
    '/number.yaml': 'containerRuntimeEndpoint: 5',
    '/split.yaml': 'node-name: Edge\nkubelet-arg:\n  - root-dir=/first\ndata-dir:',
    '/split.yaml.d/10.yml': 'docker: true\nkubelet-arg+: runtime-request-timeout=5m',
    '/k3s.yaml': 'container-runtime-endpoint: /crio.sock\nkubelet-arg: [root-dir=/data]',
  };
  const settings = (command: string) =>
    settingsOf({
      program: command.split(' ')[0],
      executable: `/usr/bin/${command.split(' ')[0]}`,
      sockets: () => [],
      words: command.split(' '),
      variable: (name) => (name === 'SNAP_COMMON' ? '/snap' : undefined),
      read: (path) => FILES[path],
      filesIn: (directory) => Object.keys(FILES).filter((path) => path.startsWith(`${directory}/`)),
    });

  test.each([
    ['kubelet --config /config.yaml', { criEndpoint: 'unix:///file.sock', requestTimeoutMs: 900_000 }],
    ['kubelet --config=/config.yaml --config-dir=/d', { criEndpoint: 'unix:///last.sock' }],
    ['kubelet --config-dir=/d --container-runtime-endpoint=/flag.sock', { criEndpoint: '/flag.sock' }],
    ['kubelet --config=/plain.json --root-dir /k', { criEndpoint: '/run/containerd/containerd.sock', root: '/k' }],
    ['kubelet --config=/gone.yaml', { criEndpoint: undefined }],
    ['kubelite --kubelet-args-file=/args/kubelet', { criEndpoint: '/snap/c.sock', root: '/snap/kubelet' }],
    ['k3s server', { criEndpoint: undefined }],
    ['k3s agent --data-dir /k3s --kubelet-arg=root-dir=/k', { criEndpoint: 'unix:///k3s.sock', root: '/k' }],
    ['k3s server --config /k3s.yaml', { criEndpoint: '/crio.sock', root: '/data' }],
    ['kubelet --config /saved.yaml --hostname_override=IP-1', { criEndpoint: 'unix:///saved.sock', nodeName: 'ip-1' }],
    [
      'k3s server --config /split.yaml',
      {
        criEndpoint: '/run/k3s/cri-dockerd/cri-dockerd.sock',
        root: '/first',
        nodeName: 'edge',
        requestTimeoutMs: 300_000,
      },
    ],
  ])('is read from `%s`', (command, expected) => expect(settings(command)).toMatchObject(expected));

  test('is not guessed when a config file cannot be understood', () => {
    expect(() => settings('kubelet --config=/broken.yaml')).toThrow('config file /broken.yaml');
    expect(() => settings('kubelet --config=/wide.yaml')).toThrow('/wide.yaml: it is not UTF-8 text');
    expect(() => settings('kubelet --config=/number.yaml')).toThrow('/number.yaml: containerRuntimeEndpoint: ');
  });
});
