import { expect, test } from '@jest/globals';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { createPdf, createPng } from '../../support/document-samples.ts';

const text = { text: 'Read.' };
const createImageBlock = (format) => ({ image: { format, source: { bytes: createPng().toString('base64') } } });
const createDocumentBlock = (name) => ({
  document: { format: 'pdf', name, source: { bytes: createPdf(['A']).toString('base64') } },
});

test.each([
  [[text, createImageBlock('jpeg')], 'is not image/jpeg'],
  [[text, ...Array(21).fill(createImageBlock('png'))], 'at most 20 images'],
  [[text, ...[...'abcdef'].map(createDocumentBlock)], 'at most 5 documents'],
  [[text, createDocumentBlock('a.pdf')], 'not allowed'],
  [[text, createDocumentBlock('a'), createDocumentBlock('a')], 'same name'],
  [[createDocumentBlock('a')], 'needs a text block'],
  [[text, createDocumentBlock('a'), { cachePoint: { type: 'default' } }], 'directly follow a document'],
])('Converse rejects the files of case %#', async (content, expectedMessage) => {
  const model = await startScriptedModel(() => ({ text: 'Done.' }));
  const body = JSON.stringify({ messages: [{ role: 'user', content }] });
  const response = await fetch(`${model.url}/model/any/converse`, { method: 'POST', body });
  const { message } = await response.json();
  await model.close();
  expect(message).toContain(expectedMessage);
});
