// npm run package [-- DIR]: the npm package; and with the Node that runs this, a tarball and a .deb that need none.
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { SCRIPTS } from '../cmd/allocgc/completion/scripts.ts';
import { KUBECTL_NAMES } from '../cmd/allocgc/name.ts';
import { manPage } from './man-page.ts';

const { version, description } = JSON.parse(readFileSync('package.json', 'utf8'));
const target = resolve(process.argv[2] ?? 'release');
const run = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: 'utf8' }).trim();

/** By its path under `share`, which is where Debian's shells and `man` look under /usr. */
const SHARED = {
  'bash-completion/completions/allocgc': SCRIPTS.bash,
  'zsh/vendor-completions/_allocgc': SCRIPTS.zsh,
  'fish/vendor_completions.d/allocgc.fish': SCRIPTS.fish,
  'man/man1/allocgc.1.gz': gzipSync(manPage(), { level: 9 }),
};

function stage(home: string): void {
  cpSync(process.execPath, `${home}/node/node`);
  const licence = ['LICENSE', 'share/doc/node/LICENSE', 'share/doc/nodejs/LICENSE', 'share/doc/nodejs/copyright']
    .map((name) => join(dirname(process.execPath), '..', name))
    .find(existsSync);
  if (licence) cpSync(licence, `${home}/node/LICENSE`);
  else console.error('warning: found no LICENSE beside Node. Add it to the packages before you hand them on.');
  for (const name of ['allocgc', 'allocgc.service', 'agent.yaml', 'agent.env'])
    cpSync(`packaging/${name}`, `${home}/${name}`);
  for (const name of ['dist', 'package.json', 'LICENSE', 'README.md', 'docs', 'deploy'])
    cpSync(name, `${home}/${name}`, { recursive: true });
  for (const [path, contents] of Object.entries(SHARED)) {
    mkdirSync(dirname(`${home}/share/${path}`), { recursive: true });
    writeFileSync(`${home}/share/${path}`, contents);
  }
  for (const name of Object.values(KUBECTL_NAMES)) symlinkSync('allocgc', `${home}/${name}`);
  symlinkSync('allocgc.1.gz', `${home}/share/man/man1/${KUBECTL_NAMES.plugin}.1.gz`);
}

function deb(root: string): string {
  const architecture = run('dpkg', '--print-architecture');
  const home = `${root}/usr/lib/allocgc`;
  cpSync('packaging/debian', `${root}/DEBIAN`, { recursive: true });
  const move = (name: string, folder: string) => {
    mkdirSync(`${root}/${folder}`, { recursive: true });
    run('mv', `${home}/${name}`, `${root}/${folder}/`);
  };
  move('share', 'usr');
  move('allocgc.service', 'lib/systemd/system');
  for (const name of ['agent.yaml', 'agent.env']) move(name, 'etc/allocgc');
  for (const name of ['README.md', 'docs', 'deploy']) move(name, 'usr/share/doc/allocgc');
  mkdirSync(`${root}/usr/bin`);
  for (const name of ['allocgc', ...Object.values(KUBECTL_NAMES)])
    symlinkSync('../lib/allocgc/allocgc', `${root}/usr/bin/${name}`);
  run('chmod', '-R', 'u=rwX,go=rX', root);
  chmodSync(`${root}/etc/allocgc/agent.env`, 0o600);
  const control = {
    Package: 'allocgc',
    Version: version,
    Architecture: architecture,
    Maintainer: 'The allocgc project',
    Section: 'admin',
    Priority: 'optional',
    'Installed-Size': run('du', '-sk', root).split('\t')[0],
    Depends: 'libc6 (>= 2.28), libstdc++6, libgcc-s1, mount',
    Recommends: 'iptables, nftables, conntrack',
    Description: description,
  };
  writeFileSync(
    `${root}/DEBIAN/control`,
    Object.entries(control)
      .map(([key, value]) => `${key}: ${value}\n`)
      .join(''),
  );
  const file = `${target}/allocgc_${version}_${architecture}.deb`;
  run('dpkg-deb', '--root-owner-group', '-Zgzip', '-z6', '--build', root, file);
  return file;
}

if (/libnode|libuv|libicu/.test(run('ldd', process.execPath))) {
  console.error(
    `${process.execPath} needs shared libraries that a host would lack. Run this with a build from nodejs.org.`,
  );
  process.exit(1);
}
mkdirSync(target, { recursive: true });
const root = mkdtempSync(join(tmpdir(), 'allocgc-package-'));
try {
  const packed = run('npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', target).split('\n').at(-1);
  console.log(`${target}/${packed}`);
  stage(`${root}/usr/lib/allocgc`);
  const tarball = `${target}/allocgc-${version}-linux-${process.arch}.tar.gz`;
  run('tar', '--owner=0', '--group=0', '--mode=go=rX', '-C', `${root}/usr/lib`, '-czf', tarball, 'allocgc');
  console.log(tarball);
  console.log(deb(root));
} finally {
  rmSync(root, { recursive: true });
}
