// Preloaded into a measured command and its child processes. Each appends its peak resident size, in MB, as it exits.
const { appendFileSync } = require('node:fs');
const { readPeakRssMb } = require('../../test/support/peak-rss.cjs');

const { PEAK_MEMORY_FILE } = process.env;
if (PEAK_MEMORY_FILE) process.on('exit', () => appendFileSync(PEAK_MEMORY_FILE, `${readPeakRssMb()}\n`));
