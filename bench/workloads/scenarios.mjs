import { getPage } from './pages.mjs';
import { LARGE_RESULT_TOOL_NAME, TOOL_DESCRIPTIONS } from './tools.mjs';

const SMALL_RESULT_TOOL_NAMES = Object.keys(TOOL_DESCRIPTIONS).filter((tool) => tool !== LARGE_RESULT_TOOL_NAME);
const LARGE_PAGE_NUMBERS = [2, 4, 6];
const TARGET_REQUEST_ID = getPage(LARGE_RESULT_TOOL_NAME, 4).events[700].request;

/**
 * `code` is a JavaScript expression over `events`, and `jmespath` is the equivalent query over a page. `text` is a
 * substring of each matching line.
 */
const COUNT_QUESTION = {
  kind: 'count',
  prompt: 'how many requests each page of the access log denied',
  code: "events.filter(e => e.action === 'DENY').length",
  jmespath: "length(events[?action=='DENY'])",
  text: 'DENY',
  computeAnswer: (events) => events.filter(({ action }) => action === 'DENY').length,
};
const LOOKUP_QUESTION = {
  kind: 'lookup',
  prompt: `who made request ${TARGET_REQUEST_ID} in the access log`,
  code: `events.find(e => e.request === '${TARGET_REQUEST_ID}')?.user ?? 'nobody'`,
  jmespath: `events[?request=='${TARGET_REQUEST_ID}'].user | [0] || 'nobody'`,
  text: TARGET_REQUEST_ID,
  computeAnswer: (events) => events.find(({ request }) => request === TARGET_REQUEST_ID)?.user ?? 'nobody',
};

export const formatAnswer = (tickets, findings) => JSON.stringify({ tickets, findings });

/** A step is one model call. Every step but the last requests `callsPerStep` pages. */
function createScenario(title, stepCount, { callsPerStep = 1, largePages = [], question } = {}) {
  const rounds = Array.from({ length: stepCount - 1 }, (_, round) =>
    Array.from({ length: callsPerStep }, (_, callIndex) => {
      const page = round * callsPerStep + callIndex + 1;
      return {
        tool: largePages.includes(page)
          ? LARGE_RESULT_TOOL_NAME
          : SMALL_RESULT_TOOL_NAMES[page % SMALL_RESULT_TOOL_NAMES.length],
        input: { page },
      };
    }),
  );
  const expected = formatAnswer(
    rounds.flat().map(({ tool, input }) => getPage(tool, input.page).ticket),
    question ? largePages.map((page) => question.computeAnswer(getPage(LARGE_RESULT_TOOL_NAME, page).events)) : [],
  );
  const task = `Read the pages and report the ticket of each${question ? `, and ${question.prompt}` : ''}.`;
  return { title, stepCount, rounds, question, task, expected };
}

export const SCENARIOS = {
  single: createScenario('1 step', 1),
  short: createScenario('10 steps, 2 KB results', 10),
  parallel: createScenario('10 steps, 3 calls each', 10, { callsPerStep: 3 }),
  long: createScenario('50 steps, 2 KB results', 50),
  large: createScenario('10 steps, three 200 KB results', 10, { largePages: LARGE_PAGE_NUMBERS }),
  count: createScenario('The same, with an exact count', 10, {
    largePages: LARGE_PAGE_NUMBERS,
    question: COUNT_QUESTION,
  }),
  lookup: createScenario('The same, with a lookup', 10, { largePages: LARGE_PAGE_NUMBERS, question: LOOKUP_QUESTION }),
};
