import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { afterAll, afterEach, expect } from '@jest/globals';
import { chromium } from 'playwright-core';
import { TOKEN } from '../../support/dev.ts';

const executablePath = process.env.PATH.split(delimiter)
  .flatMap((directory) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(directory, name)))
  .find(existsSync);

let browserPromise: ReturnType<typeof chromium.launch>;
const pageErrors = [];

afterEach(async () => {
  for (const context of (await browserPromise)?.contexts() ?? []) await context.close();
  expect(pageErrors.splice(0)).toEqual([]);
});
afterAll(async () => (await browserPromise)?.close());

/** Opens a tab in which a script error, a CSP violation or a cross-origin request fails the test. */
export async function openTab(url, { allowedOrigins = [], ...options } = {}) {
  if (!executablePath) throw new Error('These tests require a chromium executable on PATH.');
  browserPromise ??= chromium.launch({
    executablePath,
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  });
  const page = await (await (await browserPromise).newContext(options)).newPage();
  page.on('pageerror', (error) => pageErrors.push(error.message));
  page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && pageErrors.push(message.text()));
  page.on(
    'request',
    (request) =>
      ![new URL(url).origin, ...allowedOrigins].includes(new URL(request.url()).origin) &&
      pageErrors.push(request.url()),
  );
  await page.goto(url);
  return page;
}

/** Opens the console at `route`, signed in. */
export async function openConsole({ url }, route, options) {
  const page = await openTab(`${url}/#token=${TOKEN}`, options);
  await page.getByRole('navigation', { name: 'Main' }).waitFor();
  await page.goto(`${url}/#/${route}`);
  return page;
}

export const clickButton = (container, name) => container.getByRole('button', { name, exact: true }).click();

/** Waits until `text` is visible in `container`. */
export const waitForText = (container, text) => container.getByText(text).first().waitFor();

export const getOutcomeCard = (page) => page.getByRole('region', { name: 'Run outcome' });

const WCAG_TAGS = ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa', 'wcag22aa', 'best-practice'];

/** Returns each violation as a rule ID and a selector. `rules` limits the check to those rule IDs. */
async function findViolations(page, rules) {
  // Legacy mode runs in the page itself, instead of opening a second tab to merge the results of frames.
  const builder = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ['violations'] });
  const { violations } = await (rules ? builder.withRules(rules) : builder.withTags(WCAG_TAGS)).analyze();
  return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id} at ${node.target}: ${node.failureSummary}`));
}

/** Returns the outermost elements that cross the right edge of the viewport, if the page scrolls horizontally. */
const findOverflow = (page) =>
  page.evaluate(() => {
    const { clientWidth, scrollWidth } = document.documentElement;
    if (scrollWidth <= clientWidth) return [];
    const isOverflowing = (element) => element.getBoundingClientRect().right > clientWidth + 0.5;
    const elements = [...document.body.querySelectorAll('*')].filter(
      (element) => isOverflowing(element) && !isOverflowing(element.parentElement),
    );
    return [
      `The page is ${scrollWidth} px wide in a viewport of ${clientWidth} px.`,
      ...elements.map((element) => element.outerHTML.slice(0, 120)),
    ];
  });

/**
 * Checks the page's current state: axe finds no violation in either colour scheme, and the page does not scroll
 * horizontally at 320 px, nor with 200% text at 640 and 1280 px. It restores the viewport and the colour scheme.
 */
export async function expectAccessible(page) {
  const viewport = page.viewportSize();
  // This is the browser's own text size setting, which also applies to media queries.
  const devTools = await page.context().newCDPSession(page);
  const setFontSize = (standard) => devTools.send('Page.setFontSizes', { fontSizes: { standard } });

  await page.emulateMedia({ colorScheme: 'dark', reducedMotion: 'reduce' });
  const darkViolations = await findViolations(page, ['color-contrast', 'link-in-text-block']);
  await page.emulateMedia({ colorScheme: 'light' });
  const lightViolations = await findViolations(page);

  const findOverflowForWidth = (width) => page.setViewportSize({ ...viewport, width }).then(() => findOverflow(page));
  const narrowOverflow = await findOverflowForWidth(320);
  await setFontSize(32);
  const largeTextOverflow = [...(await findOverflowForWidth(640)), ...(await findOverflowForWidth(1280))];

  await setFontSize(16);
  await page.setViewportSize(viewport);
  await page.emulateMedia({ colorScheme: null, reducedMotion: null });
  expect({ lightViolations, darkViolations, narrowOverflow, largeTextOverflow }).toEqual({
    lightViolations: [],
    darkViolations: [],
    narrowOverflow: [],
    largeTextOverflow: [],
  });
}
