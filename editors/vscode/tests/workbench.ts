// Drives a real VS Code (code-server) in Chromium. The Python tests start it, and pass on what they know.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { FrameLocator, Page } from 'playwright-core';
import { eventually, given, load } from '../../page/tests/browser';

export async function openWorkbench(): Promise<Page> {
  const page = await load({});
  await page.setViewportSize({ width: 1700, height: 950 });
  await page.locator('.statusbar-item').first().waitFor();
  return page;
}

/** Makes tests that build on one another, each of which leaves a screenshot. */
export function stepsOf(editor: Page): (name: string, run: () => Promise<void>) => void {
  let hasFailed = false;
  return (name, run) =>
    void test(name, async (context) => {
      if (hasFailed) return context.skip('an earlier step failed');
      hasFailed = true;
      await run().finally(() => editor.screenshot({ path: `${given('SCREENSHOTS')}/${name}.png` }));
      hasFailed = false;
    });
}

/** Chooses an entry of the open quick pick. */
export async function pick(page: Page, text: string): Promise<void> {
  await page.locator('.quick-input-list .monaco-list-row', { hasText: text }).first().click({ timeout: 10_000 });
}

async function quickOpen(page: Page, query: string, entry: string): Promise<void> {
  await eventually(async () => {
    await page.keyboard.press('Escape');
    await page.locator('.command-center-center').click({ timeout: 10_000 });
    await page.locator('.quick-input-box input').fill(query, { timeout: 10_000 });
    await pick(page, entry);
  });
}

export const runCommand = (page: Page, title: string): Promise<void> => quickOpen(page, `>${title}`, title);
export const openFile = (page: Page, name: string): Promise<void> => quickOpen(page, name, name);

/** The page of the webview on top. */
export function webview(page: Page): FrameLocator {
  return page
    .locator('iframe.webview.ready')
    .filter({ visible: true })
    .last()
    .contentFrame()
    .frameLocator('#active-frame');
}

/** The gutter's text beside the line with this code, or undefined if there is no gutter. */
export async function gutterAt(page: Page, code: string): Promise<string | undefined> {
  const line = page.locator('.view-line', { hasText: code }).first();
  const contents = await line.evaluate((element) =>
    [...element.querySelectorAll('span')].map((span) => getComputedStyle(span, '::before').content),
  );
  return contents
    .find((content) => content.startsWith('"'))
    ?.slice(1, -1)
    .trim();
}

export async function expectGutter(page: Page, code: string, wanted: RegExp): Promise<void> {
  await eventually(async () => assert.match((await gutterAt(page, code)) ?? 'no gutter', wanted));
}
