// Prints the knowledge search metrics in docs/development/benchmarks.md.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { scoreScifact } from '../../test/support/scifact.ts';

const directory = mkdtempSync(join(tmpdir(), 'stepagent-'));
console.table(await scoreScifact(directory).finally(() => rmSync(directory, { recursive: true })));
