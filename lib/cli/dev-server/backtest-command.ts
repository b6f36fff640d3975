/** Builds the POSIX shell command that backtests `file` on recent labelled runs. It omits each undefined option. */
export function buildBacktestCommand(file: string, options: Record<string, string | undefined>): string {
  const optionWords = Object.entries(options).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
  return ['npx', 'stepagent', 'backtest', file, '--since', '30d', '--labelled', ...optionWords]
    .map(quoteWord)
    .join(' ');
}

function quoteWord(word: string): string {
  return /^[\w./:@=+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
