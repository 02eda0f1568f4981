import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { encode } from '../../../pkg/fleet/nomad/formats.ts';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { Agent, allocgc } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { startController } from '../../lab/controller.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { PROJECT } from '../../lab/lab-host.ts';
import { Prometheus, type RuleFile } from '../../lab/prometheus.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const RULES = 'deploy/prometheus/alerts.yaml';
const CASES = 'deploy/prometheus/alerts.test.yaml';

interface Dashboard {
  templating: { list: { name: string; query: string }[] };
  panels: { title: string; targets: { expr: string }[] }[];
}

const read = (path: string) => readFileSync(join(PROJECT, path), 'utf8');
const { groups }: RuleFile = parse(read(RULES));
const alerts = groups.flatMap(({ rules }) => rules);
const dashboard: Dashboard = JSON.parse(read('deploy/grafana/dashboard.json'));

test.each([
  ['check', ['--lint-fatal', RULES]],
  ['test', [CASES]],
])(
  'promtool %s rules passes',
  (verb, args) => {
    const result = spawnSync('promtool', [verb, 'rules', ...args], { cwd: PROJECT, encoding: 'utf8' });
    expect({ status: result.status, output: result.error ?? result.stdout + result.stderr }).toEqual({
      status: 0,
      output: expect.stringContaining('SUCCESS'),
    });
  },
  60_000,
);

test.each(alerts)('$alert has a case that fires, a quiet one, and a link to its runbook', (rule) => {
  const { tests }: { tests: { alert_rule_test?: { alertname: string; exp_alerts: unknown[] }[] }[] } = parse(
    read(CASES),
  );
  const cases = tests.flatMap((one) => one.alert_rule_test ?? []).filter(({ alertname }) => alertname === rule.alert);
  expect(new Set(cases.map((one) => one.exp_alerts.length > 0))).toEqual(new Set([true, false]));
  expect(rule.labels.severity).toMatch(/^(warning|critical)$/);
  expect(rule.annotations).toEqual({
    summary: expect.any(String),
    description: expect.any(String),
    runbook_url: `{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#${rule.alert.toLowerCase()}`,
  });
  expect(read('docs/runbooks.md').split('\n')).toContain(`## ${rule.alert}`);
});

/** The real rules, but for their waits. */
const IMPATIENT: RuleFile = {
  groups: groups.map((group) => ({
    ...group,
    rules: group.rules.map((rule) => ({ ...rule, for: '2s', expr: rule.expr.replace('[10m:]', '[3s:]') })),
  })),
};

const FLEET_PANELS = ['Under the fleet pause', 'Under the fleet brake', 'Cannot read commands', 'Leading controllers'];

/** The highest value that each panel has shown, or undefined for one without data. */
async function panelPeaks(prometheus: Prometheus, startMs: number, node: string) {
  const peaks: Record<string, number | undefined> = {};
  for (const { title, targets } of dashboard.panels) {
    for (const [index, { expr }] of targets.entries()) {
      const query = expr.replaceAll('$node', node).replaceAll('$__rate_interval', '1m');
      const series = await prometheus.since(startMs, query);
      peaks[index > 0 ? `${title} ${index}` : title] =
        series.length > 0 ? Math.max(...series.map(({ peak }) => peak)) : undefined;
    }
  }
  return peaks;
}

scenario(
  'Prometheus is quiet on a healthy node, alerts on leaks until they go, and feeds the dashboard',
  async (lab) => {
    const { host, nomad } = await lab.node();
    const live = await nomad.runWeb('web', 8080);
    const timings = ['--grace', '1s', '--interval', '1s'];
    const reporter = await Agent.start(host, timings);
    const prometheus = await Prometheus.start(host, IMPATIENT);

    // Before its first scrape, Prometheus rightly has no agent.
    await prometheus.quiet();
    const startMs = Date.now();
    await reporter.passes(6);
    expect(await prometheus.health()).toEqual(Object.fromEntries(alerts.map(({ alert }) => [alert, 'ok'])));
    expect(await prometheus.value('sum(allocgc_leaks)')).toBe(0);
    expect(await prometheus.value('sum(allocgc_findings)')).toBe(1);
    expect(await prometheus.since(startMs, 'ALERTS')).toEqual([]);

    // A misspelt metric would keep its alert quiet for ever.
    const used = alerts.flatMap(({ expr }) => expr.match(/allocgc_\w+/g) ?? []);
    const controller = await startController(host, [], {}, 9754);
    const declared = (await controller.get('/metrics'))!.match(
      /(?<=# HELP )allocgc_(controller|stale|fleet_commands)_\w+/g,
    )!;
    await controller.daemon.stop('TERM');
    const scraped = await prometheus.labelValues('{job="allocgc"}', '__name__');
    expect([...scraped, ...declared]).toEqual(expect.arrayContaining(used));

    const leaks = [];
    for (const hostPort of [8080, 9001, 9002, 9003, 9004]) leaks.push(await attach(host, { ports: [{ hostPort }] }));
    for (const { id } of leaks) {
      expect(await kindsLeft(host, id)).not.toEqual([]);
      await reporter.sees(id, 'Confirmed Forgotten');
    }
    const high = await prometheus.fires('AllocgcLeakCountHigh');
    expect(high.labels).toMatchObject({ job: 'allocgc', instance: host.name });
    expect(high.annotations).toMatchObject({
      description: `${host.name} has 5 leaks that are past their grace.`,
      runbook_url: 'docs/runbooks.md#allocgcleakcounthigh',
    });
    await prometheus.fires('AllocgcLeaksGrowing');
    await prometheus.fires('AllocgcPortShadowed');

    await reporter.daemon.stop('TERM');
    expect((await prometheus.fires('AllocgcAgentAbsent')).labels.instance).toBe(host.name);
    expect(await prometheus.value('allocgc_leaks')).toBeUndefined();
    expect(await prometheus.alerts()).toContainEqual(high);

    const enforcer = await Agent.start(host, ['--mode', 'enforce', ...timings]);
    for (const { id } of leaks) {
      await enforcer.sees(id, 'Collected Forgotten');
      expect(await kindsLeft(host, id)).toEqual([]);
    }
    await until('the collection is scraped', async () => (await prometheus.value('sum(allocgc_leaks)')) === 0);
    await prometheus.quiet();
    expect(await host.answer(8080)).toBe(live);

    await nomad.servers.get(host)!.stop('KILL');
    expect((await prometheus.fires('AllocgcAgentBlind')).labels.source).toBe('nomad');

    const nodes = dashboard.templating.list.find(({ name }) => name === 'node')!;
    const [, selector, label] = /^label_values\((.+), (\w+)\)$/.exec(nodes.query)!;
    expect(await prometheus.labelValues(selector, label)).toEqual([host.name]);
    const peaks = await panelPeaks(prometheus, startMs, host.name);
    expect(Object.keys(peaks).filter((title) => !peaks[title])).toEqual([
      'Brakes engaged',
      'Paused nodes',
      ...FLEET_PANELS,
    ]);
    expect(peaks).toMatchObject({
      'Leaks past their grace': 5,
      'Leaks by node': 5,
      'Leaks by reason': 5,
      'Shadowed ports': 1,
      'Brakes engaged': 0,
      'Paused nodes': 0,
      'Under the fleet pause': 0,
      'Under the fleet brake': 0,
      'Blind agents': 1,
      'Agents down': 1,
    });
    const elsewhere = await panelPeaks(prometheus, startMs, 'another-node');
    expect(Object.keys(elsewhere).filter((title) => elsewhere[title] !== undefined)).toEqual([]);
  },
);

scenario(
  "on Nomad alone, the fleet's pause, its brake, a lost store and a lost controller each raise one alert",
  async (lab) => {
    const { host, nomad } = await lab.node();
    const flags = ['--reporter', 'nomad', '--interval', '1s'];
    await Agent.start(host, flags);
    const controller = await startController(host, flags, {}, 9754);
    const prometheus = await Prometheus.start(host, IMPATIENT, 9754);
    await until(
      'both follow the store',
      async () => (await prometheus.value('sum(allocgc_fleet_commands_readable)')) === 2,
    );
    await prometheus.quiet();
    const startMs = Date.now();
    const fleet = async (command: string) =>
      expect(await allocgc(host, [command, '--fleet'])).toMatchObject({ status: 0 });
    const firesAlone = async (name: string) => {
      await prometheus.fires(name);
      expect((await prometheus.alerts()).map(({ labels }) => labels.alertname)).toEqual([name]);
    };

    await fleet('pause');
    await firesAlone('AllocgcFleetPauseForgotten');
    await fleet('resume');
    await prometheus.quiet();

    const brake = { isOn: true, at: new Date().toISOString() };
    await nomad.api('PUT', `/v1/var/${PATHS.control}`, { Items: encode({ brake }) });
    await firesAlone('AllocgcFleetBrakeEngaged');
    await fleet('resume');
    await prometheus.quiet();

    await controller.daemon.stop('TERM');
    await firesAlone('AllocgcControllerLeaderless');

    await nomad.servers.get(host)!.stop('KILL');
    expect((await prometheus.fires('AllocgcFleetCommandsUnreadable')).annotations.description).toMatch(
      /^1 of the agents/,
    );
    const peaks = await panelPeaks(prometheus, startMs, '.*');
    expect(FLEET_PANELS.map((title) => peaks[title])).toEqual([2, 2, 1, 1]);
  },
);
