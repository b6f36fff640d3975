import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { RUN_STATUSES } from '../runs/log/records.ts';
import { type Environment, loadDotEnv } from '../runtime/local/secrets.ts';
import { EXIT_CODES, isUsageError } from './exit.ts';
import { printStderr } from './output/terminal.ts';
import { closeStdinReader } from './stdin.ts';

const JSON_OPTION = ['--json', 'print only the result, as JSON'] as const;
const STACK_OPTION = ['--stack <name>', 'use this deployed stack, with your AWS credentials'] as const;
const STAGE_OPTION = ['--stage <name>', 'use this stage of stepagent.yaml (default: STEPAGENT_STAGE)'] as const;
const MODEL_OPTION = ['--model <id>', "override the file's model"] as const;
const TENANT_OPTION = ['--tenant <name>', 'only this tenant'] as const;
const ENTITY_OPTION = ['--entity <value>', 'only alerts with this entity, id or resource'] as const;
const SINCE_OPTION = ['--since <time>', 'from this date or time, or this long ago, such as 7d'] as const;
const UNTIL_OPTION = ['--until <time>', 'up to this date or time, or this long ago'] as const;
const SCRIPT_OPTION = [
  '--script <path>',
  'read the replies from a script, or a directory of <name>.script.yaml, and call no real model',
] as const;

type CommandHandler = (env: Environment, ...args: never[]) => Promise<number> | number;
/** Creates a command's action, which imports its handler only when the command runs. */
type ActionFactory = (loadHandler: () => Promise<CommandHandler>) => (...args: unknown[]) => Promise<void>;

/** Returns the exit code. */
export async function main(argv: string[], env: Environment): Promise<number> {
  let exitCode: number = EXIT_CODES.ok;
  const createAction: ActionFactory =
    (loadHandler) =>
    async (...args) => {
      loadDotEnv(env);
      // Commander passes the command last. Its `env` option would be read before `.env` is loaded.
      (args.at(-1) as Command).opts().stage ??= env.STEPAGENT_STAGE || undefined;
      exitCode = await (await loadHandler())(env, ...(args as never[]));
    };
  const program = new Command('stepagent')
    .description('AI agents from one YAML file, on your laptop or in your own AWS account.')
    .version(packageJson.version)
    .showHelpAfterError('Add --help to see the commands and options.')
    .exitOverride();
  addFileCommands(program, createAction);
  addRunCommands(program.command('runs').description('manage stored runs'), createAction);
  addIncidentCommands(program.command('incidents').description('work with incidents'), createAction);
  addAnalysisCommands(program, createAction);
  addStageOption(program);

  try {
    await program.parseAsync(argv);
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT_CODES.ok : EXIT_CODES.usage;
    printStderr(['red', (error as Error).message]);
    return isUsageError(error as Error) ? EXIT_CODES.usage : EXIT_CODES.failed;
  } finally {
    closeStdinReader();
  }
}

function addFileCommands(program: Command, createAction: ActionFactory): void {
  const addStartCommand = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument('<file>', 'the agent or workflow file, or its name in agents/')
      .option('--input <file>', 'the input, as JSON or YAML; - reads standard input')
      .option('--context <file>', 'trusted values for {{context.…}}')
      .option('--session <id>', 'continue the session with this id')
      .option('--attach <file>', 'attach a file; may be repeated', appendOptionValue)
      .option(...MODEL_OPTION)
      .option(...SCRIPT_OPTION)
      .option('--dry-run', 'execute reads, and record writes without executing them')
      .option(...STACK_OPTION);

  program
    .command('init')
    .description('initialize a project in the working directory')
    .argument('[example]', 'the example to start from (default: guardduty-triage)')
    .action(createAction(async () => (await import('./commands/init.ts')).initProject));
  program
    .command('doctor')
    .description('check keys, model access, secrets and CDK bootstrap; sends each model a minimal test request')
    .argument('[path]', 'a file or a directory (default: agents, or else this directory)')
    .action(createAction(async () => (await import('./commands/doctor.ts')).checkSetup));
  program
    .command('validate')
    .description('check agent and workflow files')
    .argument('[path]', 'a file or a directory (default: agents, or else this directory)')
    .action(createAction(async () => (await import('./commands/validate.ts')).validateDefinitions));
  program
    .command('member-role')
    .description('print the CloudFormation template of the roles that tools assume in other accounts')
    .argument('[path]', 'a file or a directory (default: agents, or else this directory)')
    .action(createAction(async () => (await import('./commands/member-role.ts')).printMemberRoleTemplate));
  addStartCommand('run', 'run an agent or workflow once, with live progress on stderr')
    .option(...JSON_OPTION)
    .action(createAction(async () => (await import('./commands/run.ts')).executeRunCommand));
  program
    .command('index')
    .description("build an agent's knowledge index, reading only the files that have changed")
    .argument('<file>', 'the agent file')
    .action(createAction(async () => (await import('./commands/index-knowledge.ts')).indexKnowledge));
  addStartCommand('chat', 'chat with an agent in the terminal').action(
    createAction(async () => (await import('./commands/chat.ts')).startChat),
  );
  program
    .command('test')
    .description('run test cases, without executing writes')
    .argument('[path]', "a test file, an agent's file or a directory (default: agents, or else this directory)")
    .option('--model <id>', 'use this real model instead of the scripts; repeat to compare', appendOptionValue)
    .option('--live', "use each agent's own real model")
    .option('--grep <text>', 'only the cases whose name contains this text')
    .option('--concurrency <count>', 'the number of concurrent cases', createIntegerParser(1, 100), 4)
    .option('--junit <file>', 'write a JUnit XML report to this file')
    .option(...JSON_OPTION)
    .action(createAction(async () => (await import('./commands/test.ts')).testAgents));
  program
    .command('dev')
    .description('serve the API and the web console on loopback')
    .argument('[directory]', 'the agents (default: agents, or else this directory)')
    .option('--port <number>', '0 selects any free port', createIntegerParser(0, 65_535), 4100)
    .option(...MODEL_OPTION)
    .option(...SCRIPT_OPTION)
    .option(...STACK_OPTION)
    .action(createAction(async () => (await import('./commands/dev.ts')).startDevServer));
}

function addRunCommands(runsCommand: Command, createAction: ActionFactory): void {
  const addRunCommand = (name: string, description: string): Command =>
    runsCommand
      .command(name)
      .description(description)
      .argument('<runId>')
      .option(...JSON_OPTION)
      .option(...STACK_OPTION);

  runsCommand
    .command('list')
    .description('list runs, newest first')
    .option('--agent <name>', 'only runs of this agent or workflow')
    .addOption(new Option('--status <status>', 'only runs with this status').choices(RUN_STATUSES))
    .option(...TENANT_OPTION)
    .option(...ENTITY_OPTION)
    .option('--search <text>', 'only runs whose alert, input, answer or feedback contains all of these words')
    .option(...SINCE_OPTION)
    .option(...UNTIL_OPTION)
    .option('--verdict <verdict>', 'only runs with this verdict')
    .option('--label <label>', 'only runs with this label')
    .option('--labelled', 'only runs with a label')
    .option('--no-labelled', 'only runs without a label')
    .option('--needs-attention', 'only runs with a write whose outcome is unknown')
    .option('--limit <count>', 'the maximum number of runs', createIntegerParser(1, 1_000_000), 20)
    .option(...JSON_OPTION)
    .option(...STACK_OPTION)
    .action(createAction(async () => (await import('./commands/list-runs.ts')).printRunList));
  addRunCommand('show', 'show a run, step by step')
    .option('--call <id>', 'print the full output of one call, or the bytes of the file that it created')
    .action(createAction(async () => (await import('./commands/inspect.ts')).printRun));
  for (const name of ['approve', 'deny'] as const) {
    addRunCommand(name, `${name} a pending call, and resume the run`)
      .argument('[pendingId]', 'the call id, if several calls are pending')
      .option('--comment <text>', 'stored with the decision; sent to the model on a denial')
      .action(createAction(async () => (await import('./commands/run-actions.ts'))[`${name}Call` as const]));
  }
  addRunCommand('resolve', 'record whether an unknown write happened; if it did, a workflow that it stopped continues')
    .argument('[callId]', 'the call id, if several writes are unknown')
    .addOption(new Option('--succeeded', 'the write happened').conflicts('failed'))
    .option('--failed', 'the write did not happen')
    .option('--output <json>', 'the output of the write, for the steps that read it')
    .option('--comment <text>', 'stored with the resolution')
    .action(createAction(async () => (await import('./commands/run-actions.ts')).resolveWrite));
  addRunCommand('label', 'record the correct verdict of a run')
    .argument('<label>')
    .option('--comment <text>', 'the reason, which later runs of similar alerts see')
    .action(createAction(async () => (await import('./commands/label.ts')).labelRunCommand));
  addRunCommand('reply', "answer an interactive agent's question, and resume the run")
    .argument('<text>')
    .action(createAction(async () => (await import('./commands/run-actions.ts')).replyToRun));
  runsCommand
    .command('delete')
    .description('delete an ended run and all of its data')
    .argument('<runId>')
    .option(...STACK_OPTION)
    .action(createAction(async () => (await import('./commands/inspect.ts')).deleteRunCommand));
  runsCommand
    .command('export')
    .description('export a run as a test case that replays offline, or all labelled runs into a test set')
    .argument('[runId]')
    .option('--labelled', 'export the labelled runs of --agent')
    .option('--agent <name>', 'with --labelled, the agent or workflow')
    .option(...TENANT_OPTION)
    .option(...SINCE_OPTION)
    .option(...UNTIL_OPTION)
    .option(
      '--out <file>',
      'write the case to this path, and its files to the same directory (default: standard output)',
    )
    .option(...STACK_OPTION)
    .action(createAction(async () => (await import('./commands/export.ts')).exportRun));
  addRunCommand('cancel', 'cancel a run')
    .option('--comment <text>', "the reason, which the run's timeline shows")
    .action(createAction(async () => (await import('./commands/inspect.ts')).cancelRunCommand));
  addRunCommand('resume', 'resume a run that failed, was cancelled, or reached its timeout or cost limit')
    .option('--comment <text>', "the reason, which the run's timeline shows")
    .action(createAction(async () => (await import('./commands/run-actions.ts')).resumeRunCommand));
}

function addIncidentCommands(incidentsCommand: Command, createAction: ActionFactory): void {
  incidentsCommand
    .command('list')
    .description('list incidents, newest first')
    .option('--agent <name>', 'only incidents of this agent or workflow')
    .option(...TENANT_OPTION)
    .option(...ENTITY_OPTION)
    .option(...SINCE_OPTION)
    .option(...UNTIL_OPTION)
    .option('--limit <count>', 'the maximum number of incidents', createIntegerParser(1, 1_000_000), 20)
    .option(...JSON_OPTION)
    .option(...STACK_OPTION)
    .action(createAction(async () => (await import('./commands/incidents.ts')).printIncidentList));
  incidentsCommand
    .command('show')
    .description('show an incident with its runs and alerts')
    .argument('<incidentId>')
    .option(...JSON_OPTION)
    .option(...STACK_OPTION)
    .action(createAction(async () => (await import('./commands/incidents.ts')).printIncident));
}

function addAnalysisCommands(program: Command, createAction: ActionFactory): void {
  program
    .command('report')
    .description('show volume, verdicts, agreement with labels, time to verdict, approvals and cost')
    .argument('[agent]', 'only runs of this agent or workflow')
    .option(...SINCE_OPTION)
    .option(...UNTIL_OPTION)
    .option('--group-by <field>', 'one row for each day, agent or value of an alert field')
    .option(...TENANT_OPTION)
    .option(...JSON_OPTION)
    .addOption(new Option('--csv', 'print the rows as CSV').conflicts('json'))
    .option(...STACK_OPTION)
    .action(createAction(async () => (await import('./commands/report.ts')).printReport));
  program
    .command('backtest')
    .description('run the file on stored runs, with their recorded tool results and no write')
    .argument('<file>', 'the agent or workflow file, or its name in agents/')
    .option(...SINCE_OPTION)
    .option(...UNTIL_OPTION)
    .option('--labelled', 'only runs with a label')
    .option(...TENANT_OPTION)
    .option('--limit <count>', 'the maximum number of runs, newest first', createIntegerParser(1, 100_000))
    .option('--concurrency <count>', 'the number of concurrent runs', createIntegerParser(1, 100), 4)
    .option(...MODEL_OPTION)
    .option(...SCRIPT_OPTION)
    .option(...JSON_OPTION)
    .option(...STACK_OPTION)
    .action(createAction(async () => (await import('./commands/backtest.ts')).runBacktestCommand));
}

/** Every command except `init` compiles definitions or reads runs, and both depend on the stage. */
function addStageOption(command: Command): void {
  if (command.commands.length === 0 && command.name() !== 'init') command.option(...STAGE_OPTION);
  command.commands.forEach(addStageOption);
}

function appendOptionValue(value: string, previousValues: string[] = []): string[] {
  return [...previousValues, value];
}

function createIntegerParser(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Specify an integer from ${min} to ${max}.`);
  };
}
