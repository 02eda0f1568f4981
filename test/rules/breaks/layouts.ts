import { type Break, nomad } from '../break.ts';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 2, what: 'layout: a mount in a shared alloc_mounts is proof', file: nomad('files'), tests: 'source/nomad/exec2',
    from: 'resource.inMountsDir === true', to: 'false' },
  { rule: 2, what: "layout: a config that names another state_dir than the client's is believed", file: nomad('agents'), tests: 'source/nomad/layout',
    from: 'fits ? told :', to: 'fits ? told : told.dataDir ? told :' },
  { rule: 2, what: "layout: a config's alloc_dir is believed against the client's own helpers", file: nomad('agents'), tests: 'source/nomad/layout',
    from: '{ ...settings, allocDir }', to: 'settings' },
  { rule: 8, what: "layout: exec2's wrappers get the task's stop signal", file: nomad('tasks'), tests: 'source/nomad/exec2',
    from: 'all.filter(isExec2Shim)', to: 'all.filter(() => false)' },
  { rule: 12, what: "layout: under exec2 or Podman, a logmon alone shows that the client has let go", file: nomad('verdict'), tests: 'source/nomad/verdict', simulated: 'nomad',
    from: 'resources.some(lacksDriverHelper)', to: 'false' },
  { rule: 11, what: 'layout: any -dev agent at NOMAD_ADDR is taken for the local one', file: nomad('dev-agent'), tests: 'source/nomad/layout',
    from: '!listensAt(agent, address)', to: 'false' },
];
