import { type Break, nomad } from '../break.ts';

const collector = (name: string) => `pkg/collector/podman/${name}.ts`;

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 2, what: "Podman: a user's claim of a bind is proof", file: collector('belief'), tests: 'collector/podman',
    from: 'live ? [claim.directory] : []', to: 'listed.binds' },
  { rule: 4, what: "Podman: the driver's store is down, and counts as empty", file: nomad('liveness'), tests: 'source/nomad/podman', simulated: 'nomad',
    from: 'possible.includes(PODMAN)', to: 'false' },
  { rule: 4, what: 'Podman: a conmon that no store lists is overlooked', file: nomad('podman'), tests: 'source/nomad/podman',
    from: 'one.endsWith(`-${id}`)', to: 'false' },
  { rule: 4, what: "Podman: any user's broken socket holds every allocation", file: nomad('podman'), tests: 'source/nomad/podman',
    from: 'expected && problem !== undefined', to: 'problem !== undefined' },
  { rule: 4, what: 'Podman: a process that outlives its container is overlooked', file: collector('belief'), tests: 'collector/podman',
    from: ' || hasSurvivor', to: '' },
  { rule: 8, what: "Podman: a user's cgroup keeps root's container running", file: collector('belief'), tests: 'collector/podman',
    from: 'NOT_INSIDE.test(path)', to: 'false' },
  { rule: 7, what: 'Podman: volumes are removed with their container', file: collector('podman'), tests: 'collector/podman',
    from: 'v: false', to: 'v: true' },
  { rule: 8, what: "Podman: a name and the shared directory make a container an allocation's", file: nomad('podman'), tests: 'collector/podman',
    from: 'container.binds.includes(`${one}/${owner}/${task}/local`)', to: 'true' },
  { rule: 8, what: "Podman: a user's word shows that a container runs", file: collector('belief'), tests: 'source/nomad/podman', simulated: 'nomad',
    from: 'children.some((one) => users.includes(one))', to: 'listed.live === true' },
  { rule: 8, what: "Podman: a user can claim another's processes", file: collector('belief'), tests: 'collector/podman',
    from: 'uid === socket.uid', to: 'true' },
  { rule: 8, what: "Podman: a link in a user's directory is followed", file: collector('socket'), tests: 'collector/podman',
    from: ' | constants.O_NOFOLLOW', to: '' },
  { rule: 8, what: "Podman: another's socket in a user's directory is used", file: collector('socket'), tests: 'collector/podman',
    from: ' && stat.uid === Number(user ?? stat.uid)', to: '' },
  { rule: 8, what: "Podman: a user's container that stays blocks the teardown", file: collector('podman'), tests: 'collector/podman',
    from: '!askedAt.has(turnOf(one))', to: 'true' },
];
