// Drives the page of a running `diaghost ui` in Chromium. The Python tests start that, and pass on what they know.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Browser, chromium, type FrameLocator, type Locator, type Page } from 'playwright-core';

const PATIENCE_MS = Number(process.env.PAGE_PATIENCE_MS ?? 60_000);
const LAG_MS = Number(process.env.PAGE_LAG_MS ?? 0);
const VIEWPORT = { width: 1280, height: 800 };

export function given(name: string): string {
  const value = process.env[`PAGE_${name}`];
  assert.ok(value, `PAGE_${name} is not set`);
  return value;
}

let launched: Promise<Browser> | undefined;
let opened: Promise<Page> | undefined;
/** The browser's own errors, a refused script among them. */
const problems: string[] = [];

/** Runs in the page. It holds each of the host's messages back for a random time, as a busy machine might. */
function delayMessages(lagMs: number): void {
  Object.defineProperty(WebSocket.prototype, 'onmessage', {
    set(this: WebSocket, receive: (event: MessageEvent) => void) {
      let queue: Promise<unknown> = Promise.resolve();
      this.addEventListener('message', (event) => {
        const delay = new Promise((resolve) => setTimeout(resolve, Math.random() * lagMs));
        queue = Promise.all([queue, delay]).then(() => receive(event));
      });
    },
  });
}

async function newPage(): Promise<Page> {
  launched ??= chromium.launch({
    executablePath: given('CHROMIUM'),
    args: ['--disable-gpu', '--disable-quic'],
  });
  const page = await (
    await launched
  ).newPage({
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  page.setDefaultTimeout(PATIENCE_MS);
  if (LAG_MS > 0) await page.addInitScript(delayMessages, LAG_MS);
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));

  return page;
}

let loads = 0;

/** Loads the page afresh at `route`. One tab serves throughout, since a new one is slow to start. */
export async function load(route: Record<string, string>): Promise<Page> {
  const page = await (opened ??= newPage());
  if (loads > 0) await page.evaluate(() => localStorage.clear());
  await page.emulateMedia({ colorScheme: 'light' });
  await page.setViewportSize(VIEWPORT);
  await page.goto(`${given('ADDRESS')}&load=${++loads}#${new URLSearchParams(route).toString()}`);
  return page;
}

export async function closeBrowser(): Promise<void> {
  await (await launched)?.close();
}

export function scenario(name: string, route: Record<string, string>, run: (page: Page) => Promise<void>): void {
  void test(name, async () => {
    await run(await load(route));
    assert.deepEqual(problems.splice(0), []);
  });
}

export function closeBrowserAtEnd(): void {
  after(closeBrowser);
}

/** Tries an assertion until it holds. */
export async function eventually(check: () => Promise<void> | void): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(25);
    }
  }
}

export function list(page: Page | FrameLocator, label: string): Locator {
  return page.locator(`.grid[aria-label="${label}"]`);
}

export function rowOf(grid: Locator, text: string): Locator {
  return grid
    .locator('.row')
    .filter({ has: grid.page().getByTitle(text, { exact: true }) })
    .first();
}

/** The text of the rows on screen, by column title. */
export function rowsOf(grid: Locator, selector = '.row'): Promise<Record<string, string | undefined>[]> {
  return grid.evaluate((element, selector) => {
    const titles = [...element.querySelectorAll<HTMLElement>('[role=columnheader]')].map((cell) => cell.title);
    return [...element.querySelectorAll(selector)].map((row) =>
      Object.fromEntries([...row.children].map((cell, index) => [titles[index] ?? '', (cell as HTMLElement).title])),
    );
  }, selector);
}

export async function expectColumn(grid: Locator, title: string, wanted: string[], selector?: string): Promise<void> {
  await eventually(async () =>
    assert.deepEqual(
      (await rowsOf(grid, selector)).map((row) => row[title]),
      wanted,
    ),
  );
}

export async function expectFirst(grid: Locator, title: string, wanted: RegExp): Promise<void> {
  await eventually(async () => assert.match((await rowsOf(grid))[0]?.[title] ?? '', wanted));
}

export async function expectText(locator: Locator, wanted: RegExp): Promise<void> {
  await eventually(async () => assert.match((await locator.textContent()) ?? '', wanted));
}

export const button = (scope: Page | Locator | FrameLocator, name: string): Locator =>
  scope.getByRole('button', { name, exact: true });
export const showTab = (page: Page, name: string): Promise<void> =>
  page.getByRole('tab', { name, exact: true }).click();

export async function press(page: Page, ...keys: string[]): Promise<void> {
  for (const key of keys) await page.keyboard.press(key);
}

/** A list ignores keys until it has its rows. */
export async function pressIn(grid: Locator, key: string): Promise<void> {
  await grid.and(grid.page().locator(':not([aria-busy=true]):has([aria-rowindex])')).press(key);
}

/** Reaches a control by the Tab key alone. */
export async function tabTo(target: Locator): Promise<void> {
  await target.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await target.page().keyboard.press('Tab');
  }
  assert.fail('The Tab key never gets there');
}

/** Drags across the timeline, between two fractions of its width. */
export async function dragTimeline(page: Page | FrameLocator, from: number, to: number, steps = 3): Promise<void> {
  const brush = page.locator('.timeline .brush').first();
  const { mouse } = brush.page();
  const box = await brush.boundingBox();
  assert.ok(box);
  await mouse.move(box.x + from * box.width, box.y + box.height / 2);
  await mouse.down();
  await mouse.move(box.x + to * box.width, box.y + box.height / 2, { steps });
  await mouse.up();
}

/**
 * Selects the end of a recording, in which one function ran. A busy machine adds idle time after that, and kernel time
 * below the function, so only its total is known.
 */
export async function selectLastPhase(page: Page | FrameLocator, name: string): Promise<void> {
  const chip = page.getByTitle('Clear the range');
  const functions = list(page, 'Functions');
  for (let from = 0.92; from > 0; from -= 0.04) {
    await dragTimeline(page, from, 0.999);
    await chip.waitFor();
    await functions.and(page.locator('[aria-busy=false]')).waitFor();
    const [first] = await rowsOf(functions);
    if (first?.Function === name && /\((9[5-9]|100)\./.test(first.Total ?? '')) return;
    await chip.click();
    await chip.waitFor({ state: 'detached' });
  }
  assert.fail(`No range at the end has ${name} alone`);
}

export async function saveTo(page: Page, path: string): Promise<void> {
  await page.getByLabel('Path').fill(path);
  await press(page, 'Enter');
  await page.getByText(`Saved ${path}`).waitFor();
}
