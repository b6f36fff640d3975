import { expect, test } from '@jest/globals';
import { listTimelineItems } from '../../../lib/console/run/timeline-items.ts';

const listItems = (stepIds) =>
  listTimelineItems({ steps: stepIds.map((id, index) => ({ id, step: index + 1 })) }).map(
    ({ attempts, earlierAttempts }) => [attempts[0].id, attempts.length, earlierAttempts.length],
  );

test('a retry joins the item of its step only if that item is the last', () => {
  expect(listItems(['tag.0', 'tag.1', 'tag.1', 'tag.0', 'tag.0', 'tag.1'])).toEqual([
    ['tag.0', 1, 0],
    ['tag.1', 2, 0],
    ['tag.0', 2, 1],
    ['tag.1', 1, 2],
  ]);
});
