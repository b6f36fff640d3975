import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { getMessageCalls, getMessageText } from '../../../lib/core/messages/messages.ts';
import { generateReply } from '../../support/models.ts';
import { startHttpServer } from '../../support/server.ts';
import { PROTOCOLS } from './protocols.ts';

const splitOffsetsArbitrary = fc.array(fc.nat(), { maxLength: 8 });

/** Splits a string or buffer at arbitrary `offsets`, even inside a surrogate pair or a UTF-8 sequence. */
function splitAtOffsets(content, offsets) {
  const endOffsets = [...offsets.map((offset) => offset % (content.length + 1)), content.length].sort((a, b) => a - b);
  return endOffsets.map((end, index) => content.slice(endOffsets[index - 1] ?? 0, end));
}

const specialStrings = fc.constantFrom('😀', '語', '\n\n', '\r\n', 'data: ', '[DONE]', '"', '\\', '{', '}', ' ', 'a');
const text = fc.string({ unit: specialStrings, minLength: 1 });
const input = fc.dictionary(text, fc.oneof(text, fc.integer(), fc.array(fc.dictionary(text, fc.boolean()))), {
  maxKeys: 3,
  noNullPrototype: true,
});
const createBlockArbitrary = (type, content) =>
  fc
    .tuple(content, splitOffsetsArbitrary)
    .map(([content, offsets]) => ({ type, fragments: splitAtOffsets(content, offsets) }));
const replyArbitrary = fc
  .tuple(
    fc.array(createBlockArbitrary('reasoning', text), { maxLength: 1 }),
    fc.array(createBlockArbitrary('text', text), { maxLength: 1 }),
    fc.array(createBlockArbitrary('call', input.map(JSON.stringify)), { maxLength: 4 }),
  )
  .map((blocks) => blocks.flat());

/** Returns a function that merges event lists, taking each event from the list that `listIndexes` selects. */
const createInterleaver = (listIndexes) => (eventLists) => {
  const events = [];
  for (
    let remainingLists = eventLists;
    remainingLists.length > 0;
    remainingLists = remainingLists.filter((eventList) => eventList.length > 0)
  ) {
    events.push(remainingLists[listIndexes[events.length % listIndexes.length] % remainingLists.length].shift());
  }
  return events;
};

test.each(Object.entries(PROTOCOLS))(
  '%s: a streamed reply equals the non-streamed reply for any packet boundaries and event interleaving',
  async (model, protocol) => {
    const nextResponse = {};
    const { url } = await startHttpServer(async (_request, response) => {
      if (nextResponse.body) return nextResponse.body;
      for (const packet of nextResponse.packets)
        await new Promise((resolve) => response.write(packet, resolve)).then(yieldToEventLoop);
      return response.end();
    });
    const listIndexes = fc.array(fc.nat(), { minLength: 1, maxLength: 20 });
    const property = fc.asyncProperty(
      replyArbitrary,
      listIndexes,
      splitOffsetsArbitrary,
      async (blocks, order, offsets) => {
        nextResponse.body = protocol.buildResponseBody(blocks);
        const unstreamedReply = await generateReply(model, { scriptedUrl: url });
        Object.assign(nextResponse, {
          body: null,
          packets: splitAtOffsets(Buffer.from(protocol.buildStream(blocks, createInterleaver(order))), offsets),
        });
        const deltas = [];
        const streamedReply = await generateReply(model, { scriptedUrl: url, onDelta: (delta) => deltas.push(delta) });

        const listBlockTexts = (blockType) =>
          blocks.filter(({ type }) => type === blockType).map(({ fragments }) => fragments.join(''));
        expect(streamedReply).toEqual(unstreamedReply);
        expect([getMessageText(streamedReply.message), deltas.join('')]).toEqual(
          Array(2).fill(listBlockTexts('text').join('')),
        );
        expect(getMessageCalls(streamedReply.message).map((call) => JSON.stringify(call.input))).toEqual(
          listBlockTexts('call'),
        );
      },
    );
    await fc.assert(property, { seed: 6, numRuns: 100 });
  },
);
