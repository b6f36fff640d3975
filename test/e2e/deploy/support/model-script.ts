import { createToolCallReply } from '../../../support/scripts.ts';

/** The scripted model's replies for all agents of the test projects. Each answer is computed from a tool result. */
export function createReply({ system, messages }) {
  const [result] = messages.at(-1).results;
  const task = messages.findLast(({ role, text }) => role === 'user' && text).text;
  if (system.includes('GuardDuty')) {
    // The previous release's example does not prefetch.
    if (!result) return createToolCallReply('lookup_asset', { id: /"instanceId": ?"(.+?)"/.exec(task)[1] });
    const summary = `${result.value.id} is ${result.value.purpose ?? 'not in the inventory'}.`;
    return { json: { verdict: 'needs_review', confidence: 40, summary, actions: [] } };
  }
  if (result) return { text: result.text };
  const [, tool, input] = /Call (\w+) with (.+), and report/.exec(task) ?? [];
  return tool ? createToolCallReply(tool, JSON.parse(input)) : { text: `You wrote: ${task}` };
}
