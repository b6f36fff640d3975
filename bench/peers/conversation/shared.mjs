// These peers take their agent from the event: `{ agent: { system, tools }, userTexts, input, settings }`. Each
// handler sends the `userTexts` sequentially, and returns the text of the last reply.

/** The smallest result that any peer offloads is about this long. */
const MIN_WRAPPED_CHARS = 6000;

/** Calls the tool `name`. JSON is returned minified, as text. */
export async function callTool({ toolsUrl, shouldWrapLines }, name, input) {
  const response = await fetch(`${toolsUrl}/${name}`, { method: 'POST', body: JSON.stringify(input) });
  const isJson = response.headers.get('content-type') === 'application/json';
  const text = isJson ? JSON.stringify(await response.json()) : await response.text();
  if (!response.ok) throw new Error(text);
  return shouldWrapLines && text.length > MIN_WRAPPED_CHARS ? wrapLines(text) : text;
}

/** The peers search by line, so a result on one line would be read back whole. Stepagent's excerpts are as long. */
function wrapLines(text) {
  return text.replace(/(.{200}.*?,) ?/g, '$1\n');
}
