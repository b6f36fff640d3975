const { readFileSync } = require('node:fs');

/** The peak resident size of this process, in MB. On Linux, `maxRSS` starts at the size of the parent process. */
exports.readPeakRssMb = () => {
  const status = process.platform === 'linux' ? readFileSync('/proc/self/status', 'utf8') : '';
  return Number(/^VmHWM:\s*(\d+)/m.exec(status)?.[1] ?? process.resourceUsage().maxRSS) / 1024;
};
