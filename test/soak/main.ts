// npm run soak -- [kubernetes] [MINUTES]: workloads come, go and break beside an agent in enforce mode.
import { inLab } from '../lab/lab.ts';
import { soakKubernetes } from './kubernetes/soak.ts';
import { soakNomad } from './nomad.ts';

const NOMAD = {
  soak: soakNomad,
  minutes: 90,
  passed: 'no harm, no request or byte lost, no leak left, and one controller at a time',
};
const KUBERNETES = {
  soak: soakKubernetes,
  minutes: 20,
  passed: 'no harm, no restart, no request or byte lost, and no leak left',
};

const args = process.argv.slice(2);
const [chosen, rest] = args[0] === 'kubernetes' ? [KUBERNETES, args.slice(1)] : [NOMAD, args];
const minutes = Number(rest[0] ?? chosen.minutes);
if (!(minutes > 0) || rest.length > 1) {
  console.error(`the soak takes [kubernetes] [MINUTES], and was given: ${args.join(' ')}`);
  process.exit(1);
}

await inLab(async (lab) => {
  const complaints = await chosen.soak(lab, minutes).catch((error: unknown) => [String(error)]);
  if (complaints.length === 0) return console.log(chosen.passed);
  console.error([...complaints, `the logs are in ${lab.keepLogs('soak')}`].join('\n'));
  process.exitCode = 1;
});
