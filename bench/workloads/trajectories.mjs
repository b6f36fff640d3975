import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';

/** Reads recorded runs from JSON Lines, which is gzipped if `file` ends in `.gz`. */
export function readTrajectories(file) {
  const bytes = readFileSync(file);
  const lines = String(file.endsWith('.gz') ? gunzipSync(bytes) : bytes).split('\n');
  return lines.filter((line) => line.trim()).map((line) => ({ ...toTrajectory(JSON.parse(line)), size: line.length }));
}

function toTrajectory({ id, system, tools, messages, labels = {} }) {
  const userTexts = messages.filter(({ role }) => role === 'user').map(({ content }) => content);
  const replies = messages.flatMap(({ role, content, tool_calls: toolCalls }, messageIndex) => {
    if (role !== 'assistant') return [];
    // Call ids are not unique in every recording, so results are paired by index.
    const calls = (toolCalls ?? []).map(({ function: { name, arguments: text } }, callIndex) => ({
      tool: name,
      input: JSON.parse(text),
      output: messages[messageIndex + 1 + callIndex].content,
    }));
    return { text: content || undefined, calls };
  });
  const agent = { system, tools, isInteractive: userTexts.length > 1 };
  return { id, agent, userTexts, replies, expectedAnswer: labels.expected };
}
