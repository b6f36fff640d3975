import { expect, jest, test } from '@jest/globals';
import { TaskQueue } from '../../../lib/runtime/local/task-queue.ts';

test('a queued task starts when another fails, or when the active tasks leave the event loop idle', async () => {
  jest.useFakeTimers({ doNotFake: ['performance'] });
  const utilizationSpy = jest.spyOn(performance, 'eventLoopUtilization').mockReturnValue({ utilization: 1 });
  const queue = new TaskQueue(2);
  const activeTasks = [];
  for (let index = 0; index < 7; index++)
    queue.runTask(() => new Promise((_resolve, reject) => activeTasks.push({ reject }))).catch(() => {});
  const countStartedTasks = async (elapsedMs) => {
    await jest.advanceTimersByTimeAsync(elapsedMs);
    return activeTasks.length;
  };

  expect(await countStartedTasks(0)).toBe(2);
  activeTasks[0].reject(new Error('The task failed.'));
  expect(await countStartedTasks(0)).toBe(3);
  expect(await countStartedTasks(100)).toBe(4);
  utilizationSpy.mockReturnValue({ utilization: 0.1 });
  expect(await countStartedTasks(100)).toBe(6);
  expect(await countStartedTasks(100)).toBe(7);
  expect(jest.getTimerCount()).toBe(0);
  utilizationSpy.mockRestore();
  jest.useRealTimers();
});
