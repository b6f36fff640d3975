import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { extractText } from '../../../lib/io/documents/index.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { deployAttachmentAgent, TEXT_ONLY_MODEL } from './support.ts';

const readCorpusFile = (name) => readFileSync(getCorpusPath('documents', name));
const documents = Object.entries(JSON.parse(readCorpusFile('expected.json')));
const textDocuments = documents.filter(([, { phrases }]) => phrases.length > 0);
const imageNames = documents.filter(([, { phrases }]) => phrases.length === 0).map(([name]) => name);

test.each(textDocuments)(
  'every expected phrase of %s is sent to a text-only model',
  async (name, { phrases, encoding }) => {
    // `createReply` pages through the stored file from offset 0 to its end, without searching for any phrase.
    const createReply = ({ tools, results }) => {
      const offset = results.length === 0 ? 0 : Number(/\d+/.exec(results.at(-1).value.more));
      const shouldRead = tools.length > 0 && (results.length === 0 || offset > 0);
      return shouldRead ? { calls: [{ tool: 'analyse_tool_result', input: { id: 'a1', offset } }] } : { text: 'Done.' };
    };
    const definition = { model: { id: TEXT_ONLY_MODEL, contextWindow: 200_000 }, limits: { maxSteps: 40 } };
    const { saveAttachment, runUntilEndOrPause, requests } = await deployAttachmentAgent(definition, createReply);
    const id = await saveAttachment(
      name,
      readCorpusFile(name),
      encoding && `text/csv; charset=${encoding.replace('cp932', 'shift_jis')}`,
    );
    expect((await runUntilEndOrPause({ attachments: [id] })).status).toBe('succeeded');
    expect(phrases.filter((phrase) => !requests.at(-1).prompt.includes(phrase))).toEqual([]);
  },
);

test.each([
  ['word_sample.docx', '1. Leaves\n2. Berries\n3. Grain'],
  ['word_tables.docx', '| Cell 2.0 | Merged Cell 1.1 2.1 | Cell 2.2 |'],
  ['powerpoint_sample.pptx', '| Class1 | Class1 | Class1 | Class2 | Class2 | Class2 |'],
])('extractText of %s preserves list numbers and merged cells', async (name, expected) => {
  expect((await extractText({ name, bytes: readCorpusFile(name) })).text).toContain(expected);
});

test('Shift-JIS with no declared charset is rejected with the file name', async () => {
  const { runWithFiles } = await deployAttachmentAgent();
  const { error } = await runWithFiles({ 'shift_jis.csv': readCorpusFile('shift_jis.csv') });
  expect(error.message).toContain('Cannot read shift_jis.csv: it is not UTF-8 text');
});

test.each(imageNames)('%s is sent unchanged to a vision model, and is rejected for a text-only model', async (name) => {
  const visionAgent = await deployAttachmentAgent();
  expect((await visionAgent.runWithFiles({ [name]: readCorpusFile(name) })).status).toBe('succeeded');
  expect(visionAgent.requests[0].files[0].bytes.equals(readCorpusFile(name))).toBe(true);
  const textOnlyAgent = await deployAttachmentAgent({ model: TEXT_ONLY_MODEL });
  expect((await textOnlyAgent.runWithFiles({ [name]: readCorpusFile(name) })).error.message).toContain(
    `Cannot attach ${name}`,
  );
});
