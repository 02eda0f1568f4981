import { laterThan, type Switch, type SwitchName } from '../../model/fleet.ts';
import { quoted } from '../../model/text.ts';
import { withFleet } from '../../report/advice.ts';
import { fenced } from '../election.ts';
import { untilNoConflict } from '../refused.ts';
import type { Hints, Store } from '../store.ts';
import { follow, followVariable } from './follow.ts';
import { decodeControl, encode } from './formats.ts';
import { lockCandidate } from './leader.ts';
import { VariableLink } from './link.ts';
import { nodeReader, type NomadNode } from './nodes.ts';
import { PATHS } from './paths.ts';
import { send } from './send.ts';
import type { Variables } from './variables.ts';

/** Any write of any variable answers a list, so lists are paced. */
const LIST_PACE_MS = 500;

const hints: Hints = {
  showLeak: ({ spec }) => `allocgc explain --fleet --node ${quoted(spec.node)} ${quoted(spec.owner.id)}`,
  resume: ({ name }) => withFleet(name, '').resume,
  findAgent: ({ key }) => `nomad node status ${quoted(key)}`,
  deleteReport: ({ key }) => `nomad var purge ${quoted(PATHS.reports + key)}`,
};

const setSwitch = (variables: Variables, name: SwitchName, to: Switch): Promise<Switch> =>
  untilNoConflict(async () => {
    const { variable } = await variables.read({ path: PATHS.control });
    const control = decodeControl(variable);
    const next = laterThan([control[name]], to);
    await variables.write({
      path: PATHS.control,
      items: encode({ ...control, [name]: next }),
      cas: variable?.index ?? 0,
    });
    return next;
  });

/** The fleet's state as Nomad Variables. */
export function nomadStore(variables: Variables): Store<NomadNode> {
  const read = nodeReader(variables);
  return {
    name: 'nomad',
    hints,
    link: (options, clock) => new VariableLink(variables, options, clock),
    readNodes: async (signal) => (await read(undefined, signal)).nodes,
    followNodes(following) {
      let latest: NomadNode[] | undefined;
      const query: Parameters<typeof follow>[1] = async (wait) => {
        const { index, nodes } = await read(wait, following.stop);
        latest = nodes;
        return index;
      };
      void follow(following, query, LIST_PACE_MS);
      return () => latest;
    },
    send: (node, commands, origin) => send(variables, node, commands, origin),
    readControl: async (signal) => decodeControl((await variables.read({ path: PATHS.control }, signal)).variable),
    followControl: (following) => followVariable(variables, PATHS.control, decodeControl, following),
    setSwitch: (name, to) => setSwitch(variables, name, to),
    whoAmI: () => variables.whoAmI(),
    hasNode: async ({ nodeId }) => nodeId !== undefined && variables.hasNode(nodeId),
    mark({ variable: { path, items, index }, report }, stale) {
      // What cannot be read may leave no room for the mark.
      const kept = report ? items : { version: (items.version ?? '').slice(0, 20) };
      return variables.write({ path, items: { ...kept, stale: JSON.stringify(stale) }, cas: index });
    },
    // Its commands stay: only an operator may delete those.
    forget: ({ variable: { path, index } }) => variables.delete({ path, cas: index }),
    candidate: (lease, clock) => lockCandidate(variables, lease, clock),
    during: (term) => nomadStore(fenced(variables, term)),
  };
}
