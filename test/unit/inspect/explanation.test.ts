import { describe, expect, test } from '@jest/globals';
import { PLAIN } from '../../../pkg/inspect/colour.ts';
import { describeExplanation, explanationOf } from '../../../pkg/inspect/explanation.ts';
import { quoted } from '../../../pkg/model/text.ts';
import type { Workload } from '../../sim/workload.ts';
import type { World } from '../../sim/world.ts';
import { leaveRemains, makePass, orphan, running } from '../given.ts';

async function explained(world: World, { id }: Workload, mode: string | undefined = world.settings.mode) {
  await makePass(world);
  const judged = world.lastLook!.answers[0].judged.find(({ owner }) => owner.id === id)!;
  const explanation = explanationOf(judged, world.lastLook!, { mode, command: (words) => words });
  const hindering = explanation.rules.filter(({ result }) => result === 'keeps' || result === 'waits');
  return { ...explanation, hindering: hindering.map(({ rule, result }) => `${rule} ${result}`) };
}

describe('explain', () => {
  test('says when the agent will act, and the agent then takes those steps', async () => {
    const { world, first } = await running();
    leaveRemains(world, first);
    const { when, hindering, steps } = await explained(world, first);
    expect([when, hindering]).toEqual(['The agent removes it in about 60s.', ['5 waits']]);
    await world.time.run(59_000);
    expect(world.disk.audit).toEqual([]);
    await world.time.run(5000);
    const removed = world.disk.audit.flatMap(({ resources }) => resources.map(({ kind }) => kind));
    expect(steps.map((step) => step.split(' ')[1])).toEqual(removed);
  });

  test('shows as passed only the rules that were evaluated, each with what was found', async () => {
    const { world, first } = await running([{ network: 'host' }]);
    leaveRemains(world, first);
    const { rules } = await explained(world, first);
    expect(rules.filter(({ result }) => result === 'passes').map(({ name, message }) => [name, message])).toEqual([
      ['lookup', `a lookup by its ID returned 404 at index ${world.servers.state.index}`],
      ['ownership', expect.stringContaining("is in this client's directories")],
      ['sight', expect.stringContaining('it is dead: no container or process of it runs')],
      ['brake', expect.any(String)],
      ['operator', expect.any(String)],
    ]);
  });

  test('names the brake, and the approval that releases it', async () => {
    const { world, workloads, first } = await running([{}, {}, {}, {}]);
    orphan(world, ...workloads);
    expect(await explained(world, first)).toMatchObject({
      hindering: ['5 waits', '6 keeps'],
      when: expect.stringContaining('It is held as Brake'),
      next: `sweep ${first.id}`,
    });
  });

  test('offers no approval for an owner that is exempt', async () => {
    const { world, first } = await running([{}], { exempt: { namespaces: [], jobs: ['job0'], labels: [] } });
    orphan(world, first);
    expect(await explained(world, first)).toMatchObject({
      hindering: ['5 waits', '9 keeps'],
      when: 'not while it is exempt by its job job0',
      next: undefined,
    });
  });

  test("keeps a workload's text inert, on the terminal and in the next command", async () => {
    const { world, first } = await running([{ name: 'web\u001b[2J\n' }]);
    expect(describeExplanation(await explained(world, first), true, PLAIN).join('')).not.toMatch(/\p{Cc}/u);
    expect(quoted("id/it's $(x)")).toBe(`'id/it'\\''s $(x)'`);
  });
});
