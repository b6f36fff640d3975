import { fileURLToPath } from 'node:url';
import './loopback-only.cjs';

for (const name of Object.keys(process.env)) {
  if (/^(AWS|OPENAI|ANTHROPIC|GEMINI|OLLAMA|STEPAGENT)_/.test(name)) delete process.env[name];
}

Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  NODE_OPTIONS: `--require ${JSON.stringify(fileURLToPath(new URL('./loopback-only.cjs', import.meta.url)))}`,
});
