// A stub of Lambda's runtime: loads one bundle, and calls its handler for each message.
import { readPeakRssMb } from '../../test/support/peak-rss.cjs';

const { handler } = await import(process.argv[2]);

const context = { awsRequestId: 'bench', invokedFunctionArn: 'bench', getRemainingTimeInMillis: () => 900_000 };

process.on('message', async ({ id, event }) => {
  const outcome = await (async () => ({ result: await handler(event, context) }))().catch(({ name, message }) => ({
    error: { name, message },
  }));
  const { user, system } = process.cpuUsage();
  process.send({ id, ...outcome, cpuMs: (user + system) / 1000, peakMb: readPeakRssMb() });
});
process.on('disconnect', () => process.exit());
