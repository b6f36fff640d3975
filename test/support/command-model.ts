const TOOL_CALL_BUILDERS = {
  SAVE: (text) => ({ tool: 'memory_tool', input: { action: 'save', text } }),
  RECALL: (text) => ({ tool: 'memory_tool', input: { action: 'recall', text } }),
  SEARCH: (keywords) => ({ tool: 'runs', input: { keywords } }),
  WRITE: (text) => ({ tool: 'run_code', input: { code: `saveFile("made.txt", "${text}")` } }),
};

/** The distinct words of the form `marker_<name>` in `text`, sorted. */
export const listMarkers = (text) => [...new Set(text.match(/marker_[a-z\d]+/g))].sort();

/** A script that runs each `COMMAND(argument)` in the latest message, and then returns every marker in the prompt. */
export function executeCommands({ messages, prompt }) {
  const calls = [...messages.at(-1).text.matchAll(/(SAVE|RECALL|SEARCH|WRITE)\(([^)]*)\)/g)].map(
    ([, command, argument]) => TOOL_CALL_BUILDERS[command](argument),
  );
  return calls.length > 0 ? { calls } : { text: `Seen: ${listMarkers(prompt).join(' ')}` };
}
