import { expect, test } from '@jest/globals';
import { createTextScript } from '../../support/api.ts';
import { clickButton, openTab, waitForText } from './browser.ts';
import { consoleUrl, createUserClient, deployHostedStack, issuer } from './hosted-fixture.ts';
import { getChatLog, sendMessage } from './playground-fixture.ts';

test("the hosted console restores a user's chat after a reload, and lists it for no other user", async () => {
  await deployHostedStack({}, { memory: { session: true }, script: createTextScript('One.', 'Two.') });
  const page = await openTab(`${consoleUrl}#/agents/refunder/playground`, { allowedOrigins: [issuer] });
  await clickButton(page, 'runner');
  await sendMessage(page, 'Hello');
  await waitForText(getChatLog(page), 'One.');
  await page.reload();
  await waitForText(getChatLog(page), 'One.');
  await sendMessage(page, 'Again');
  await waitForText(getChatLog(page), 'Two.');
  await page.getByText('Earlier conversations').click();
  await page.getByRole('link', { name: 'Hello' }).waitFor();
  const otherUser = createUserClient('administrator', { org: 'north' });
  expect((await otherUser.listConversations('refunder')).conversations).toEqual([]);
});
