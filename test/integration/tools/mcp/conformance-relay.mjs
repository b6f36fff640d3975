// The command that the conformance suite starts. It passes the scenario to the test process, which runs the agent.
const [testUrl, serverUrl] = process.argv.slice(2);
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const response = await fetch(testUrl, { method: 'POST', body: JSON.stringify({ serverUrl, ...context }) });
process.exitCode = response.ok ? 0 : 1;
