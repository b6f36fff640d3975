const consoleUrl = URL.parse(process.argv[2]);
if (!consoleUrl) {
  console.error('Pass the "Console:" link that `stepagent dev` prints, in quotes.');
  process.exit(2);
}
// If STEPAGENT_TOKEN is set, the server uses it and omits the token from the link.
const token = new URLSearchParams(consoleUrl.hash.slice(1)).get('token') ?? process.env.STEPAGENT_TOKEN;

/** Sends a GET request to `path` on the dev server, or a POST request if `body` is set. Returns the parsed response. */
export async function sendRequest(path, body) {
  const response = await fetch(new URL(path, consoleUrl), {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body,
  });
  if (!response.ok) throw new Error(`${path} returned status ${response.status}: ${await response.text()}`);
  return response.json();
}
