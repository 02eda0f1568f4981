// The churn's verdict. Each check returns its complaints.
import { createHash } from 'node:crypto';
import type { AuditRecord } from '../../../pkg/reconcile/audit.ts';
import type { PluginCall } from '../../lab/kubernetes/volumes.ts';
import { endOf, type Outage, type Pod, type Sandbox, type Sighting } from './history.ts';

export const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');
export const isAllocgcs = ({ client }: PluginCall) => !client.startsWith('grpc-go/');
const timeOf = (at: number) => new Date(at).toISOString();

/** The parts of a text that could be an ID, a name or an address. */
const wordsOf = (text: string) => new Set([...text.split(/[^\w.-]+/), ...text.split(/[^\w.]+/)]);

/** The pods that were live or starting at this time, and whose UID or volume the text names. */
function podsHit(text: string, at: number, pods: Pod[]): string[] {
  const words = wordsOf(text);
  const namesVolume = (claim: string) => [claim, sha256(`ext-${claim}`)].some((name) => words.has(name));
  // What bears another pod's UID is only that pod's use of a shared volume.
  const isShared = !pods.some(({ uid }) => text.includes(uid));
  return pods
    .filter((pod) => pod.from <= at && at <= endOf(pod))
    .filter(({ uid, claims }) => text.includes(uid) || (isShared && claims.some(namesVolume)))
    .map(({ name }) => `pod ${name}`);
}

function sandboxesHit(text: string, at: number, sandboxes: Sandbox[]): string[] {
  const words = wordsOf(text);
  return sandboxes
    .filter(({ to }) => at <= to)
    .filter(
      ({ id, namespace, address, from }) => words.has(id) || words.has(namespace) || (from <= at && words.has(address)),
    )
    .map(({ id, pod }) => `the sandbox ${id} of pod ${pod}`);
}

export function harmfulSteps(records: AuditRecord[], pods: Pod[], sandboxes: Sandbox[]): string[] {
  return records.flatMap(({ time, step, owner, resources }) => {
    const at = Date.parse(time);
    const hit = [
      ...pods.filter((pod) => owner.id.includes(pod.uid) && at <= endOf(pod)).map(({ name }) => `pod ${name}`),
      ...sandboxesHit(owner.id, at, sandboxes),
      ...resources.flatMap(({ id, detail = '' }) => [
        ...podsHit(id, at, pods),
        ...sandboxesHit(`${id} ${detail}`, at, sandboxes),
      ]),
    ];
    return [...new Set(hit)].map((victim) => `the step ${step} at ${time} hit ${victim}`);
  });
}

export const harmfulCalls = (calls: PluginCall[], pods: Pod[]): string[] =>
  calls
    .filter(isAllocgcs)
    .flatMap(({ method, volumeId, path, at }) =>
      podsHit(`${volumeId} ${path}`, at, pods).map((victim) => `${method} at ${timeOf(at)} hit ${victim}`),
    );

const startsOf = ({ notes }: Pod) => notes.filter(({ is }) => is === 'start').map(({ at }) => at);

/** The kubelet repeats a start that it, or containerd, was stopped in the middle of. No other restart is expected. */
export function restarts(pods: Pod[], outages: Outage[]): string[] {
  const wasCut = (start: number) => outages.some(({ from, to }) => from - 3000 <= start && start <= to);
  return pods.flatMap((pod) =>
    startsOf(pod)
      .slice(0, -1)
      .filter((start) => !wasCut(start))
      .map((start) => `pod ${pod.name} was restarted, after its start at ${timeOf(start)}`),
  );
}

/** From its first answer until its deletion, a pod answers every request to its port, whatever is restarted. */
export function requestsLost(pods: Pod[], sightings: Sighting[]): string[] {
  return pods.flatMap((pod) => {
    const [from, to] = [startsOf(pod).at(-1) ?? Infinity, pod.deletedAt ?? Infinity];
    const requests = sightings.filter(({ port, at }) => port === pod.port && from <= at && at < to);
    const first = requests.findIndex(({ answer }) => answer === pod.name);
    const lost = first < 0 ? [] : requests.slice(first).filter(({ answer }) => answer !== pod.name);
    return lost.length > 0 ? `pod ${pod.name} lost ${lost.length} requests, from ${timeOf(lost[0].at)}` : [];
  });
}

/** What the pods saw themselves. A kubelet that starts may take the volumes from a deleted pod that still runs. */
export const faultsSeen = (pods: Pod[]): string[] =>
  pods.flatMap(({ name, notes, deletedAt = Infinity }) => {
    const note = notes.find(({ at, faults }) => faults.length > 0 && at + 1000 <= deletedAt);
    return note ? `pod ${name} found its volume ${note.faults.join(', ')} damaged at ${timeOf(note.at)}` : [];
  });
