// The stack views, on traces whose numbers are known exactly.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import {
  button,
  closeBrowserAtEnd,
  eventually,
  expectColumn,
  expectFirst,
  expectText,
  given,
  list,
  press,
  pressIn,
  rowOf,
  rowsOf,
  saveTo,
  scenario,
  showTab,
  tabTo,
} from './browser';

closeBrowserAtEnd();

const HOSTILE = '<img src=x onerror=alert(1)>';
const SELECTED = '.row[aria-selected=true]';
const workspace = given('WORKSPACE');
const report = (file: string, tab = 'callTree') => ({ view: 'report', path: `${workspace}/${file}`, tab });
const selectedBar = (page: Page) => page.locator('.statusbar b');

scenario('the trees work by keyboard alone', report('small.folded'), async (page) => {
  const tree = list(page, 'Call tree');
  await expectColumn(tree, 'Function', ['main', 'work', 'sort', 'parse', HOSTILE]);
  await expectColumn(tree, 'Total', ['1,000 (100.0%)', '800 (80.0%)', '600 (60.0%)', '200 (20.0%)', '150 (15.0%)']);
  await tabTo(tree);
  await press(page, 'ArrowLeft', 'ArrowLeft');
  await expectColumn(tree, 'Function', ['main', 'work', HOSTILE]);
  await press(page, 'End', 'ArrowRight');
  await expectColumn(tree, 'Function', ['main', 'work', HOSTILE, 'parse']);

  await tabTo(page.getByRole('tab', { selected: true }));
  await press(page, 'ArrowRight', 'ArrowRight');
  const inverted = list(page, 'Bottom-up tree');
  await expectFirst(inverted, 'Function', /^sort$/);
  await tabTo(inverted);
  await press(page, 'Home', 'ArrowLeft');
  await expectColumn(inverted, 'Function', ['sort', 'parse', HOSTILE, 'main']);
  await press(page, 'ArrowDown', 'ArrowRight');
  await expectColumn(inverted, 'Function', ['work', HOSTILE], '.row[aria-level="2"]');
  await expectColumn(inverted, 'Self', ['200 (20.0%)', '50 (5.0%)'], '.row[aria-level="2"]');
});

scenario('functions are searched, copied, walked and focused on', report('small.folded', 'functions'), async (page) => {
  const functions = list(page, 'Functions');
  await expectColumn(functions, 'Function', ['sort', 'parse', HOSTILE, 'main', 'work']);
  await button(functions, 'Total').click();
  await expectFirst(functions, 'Function', /^main$/);

  await rowOf(functions, 'parse').click();
  await expectColumn(list(page, 'Callers'), 'Callers', ['work', HOSTILE]);
  await rowOf(list(page, 'Callers'), 'work').dblclick();
  await expectColumn(list(page, 'Callees'), 'Callees', ['sort', 'parse']);
  await press(page, 'Backspace');
  await expectColumn(list(page, 'Callees'), 'Callees', []);

  await rowOf(functions, HOSTILE).click({ modifiers: ['Control'] });
  await button(page, 'Copy').click();
  await eventually(async () =>
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), `parse\n${HOSTILE}`),
  );
  await button(page, 'Focus').click();
  await expectText(page.locator('.toolbar .total'), /Total 350$/);
  await expectColumn(functions, 'Total', ['250 (71.4%)', '150 (42.9%)'], SELECTED);
  await functions.press('Control+c');
  await eventually(async () =>
    assert.match(await page.evaluate(() => navigator.clipboard.readText()), /\nparse\t250 \(71.4%\)\t/),
  );
  await page.getByTitle('Remove the focus').click();
  await page.getByLabel('Search functions').fill('sor');
  await expectFirst(functions, 'Self', /^600 \(60.0%\)$/);
  await page.getByLabel('Search functions').fill('no such function');
  await page.getByText('No function matches the search.').waitFor();
  assert.equal(await page.locator('img').count(), 0);
});

scenario('the flame graph follows the keys and the pointer', report('small.folded', 'flameGraph'), async (page) => {
  const flame = page.getByRole('application');
  const canvas = flame.locator('canvas');
  const hoverShows = (across: number, depth: number, name: string) =>
    eventually(async () => {
      const width = (await canvas.boundingBox())?.width ?? 0;
      await canvas.hover({ position: { x: across * width, y: depth * 20 + 10 } });
      assert.deepEqual(await page.locator('.tooltip > b').allTextContents(), [name]);
    });

  await hoverShows(0.5, 2, 'sort');
  await expectText(page.getByRole('tooltip'), /Total600 \(60.0%\)/);
  await page.getByLabel('Highlight functions').fill('r');
  await page.getByText('At least 95.0% match').waitFor();
  await tabTo(flame);
  await press(page, 'ArrowDown', 'ArrowDown', 'ArrowDown');
  await expectText(selectedBar(page), /^sort$/);
  await press(page, 'ArrowUp', 'ArrowRight');
  await expectText(selectedBar(page), /^<img/);
  await press(page, 'Enter');
  await hoverShows(0.5, 0, HOSTILE);
  await press(page, 'Backspace');
  await hoverShows(0.5, 0, 'main');
  await press(page, '+', '+', '-');
  await page.getByText('Zoom 2×').waitFor();
  await press(page, 'Home');

  await hoverShows(0.01, 2, 'sort');
  await page.mouse.wheel(0, -500);
  await hoverShows(0.99, 2, 'sort');
  await page.keyboard.down('Shift');
  await page.mouse.wheel(0, 10_000);
  await page.keyboard.up('Shift');
  await hoverShows(0.5, 1, HOSTILE);
  await page.mouse.down();
  await page.mouse.move(1250, 400);
  await page.mouse.up();
  await hoverShows(0.5, 1, 'work');
  await canvas.dblclick({ position: { x: 600, y: 30 } });
  await hoverShows(0.5, 0, 'work');
  assert.equal(await page.locator('img').count(), 0);
});

scenario('long lists and deep trees hold only a screenful', report('large.folded'), async (page) => {
  const tree = list(page, 'Call tree');
  await expectColumn(tree, 'Function', ['bottom'], SELECTED);
  await expectText(page.getByRole('note'), /^1 line/);
  await tree.press('End');
  await expectColumn(tree, 'Function', ['399,801 more…'], SELECTED);
  await tree.press('Enter');
  await rowOf(tree, 'leaf399801').waitFor();

  await showTab(page, 'Functions');
  const functions = list(page, 'Functions');
  await expectFirst(functions, 'Function', /^bottom$/);
  // No answer can arrive between the two searches, so the first is certain to be stale.
  const sent = await page.getByLabel('Search functions').evaluate(async (box: HTMLInputElement) => {
    const methods: string[] = [];
    const { send } = Object.getOwnPropertyDescriptors(WebSocket.prototype);
    WebSocket.prototype.send = function (text: string) {
      methods.push((JSON.parse(text) as { method: string }).method);
      send.value?.call(this, text);
    };
    for (const text of ['lea', 'leaf']) {
      box.value = text;
      box.dispatchEvent(new Event('input'));
      await Promise.resolve();
    }
    return [...methods];
  });
  assert.deepEqual(sent, ['profile/functions', '$/cancelRequest', 'profile/functions']);
  await expectFirst(functions, 'Function', /^leaf400000$/);
  await functions.press('End');
  await expectColumn(functions, 'Function', ['leaf1'], SELECTED);
  assert.ok((await rowsOf(functions)).length < 40);

  await page.getByLabel('Search functions').fill('main');
  await rowOf(functions, 'main').click();
  await pressIn(list(page, 'Callees'), 'End');
  await expectColumn(list(page, 'Callees'), 'Callees', ['leaf1'], SELECTED);
  await page.getByLabel('Search functions').fill('leaf');
  await expectFirst(functions, 'Function', /^leaf400000$/);
  await pressIn(functions, 'End');
  await expectColumn(functions, 'Function', ['leaf1'], SELECTED);
  await page.getByLabel('Search functions').fill('lea');
  await expectFirst(functions, 'Function', /^leaf400000$/);
});

scenario('any trace opens, exports and compares', {}, async (page) => {
  await button(page, 'Open a file…').click();
  await page.getByLabel('Path').fill('sm');
  await rowOf(list(page, 'Files'), 'small.folded').dblclick();
  await rowOf(list(page, 'Call tree'), HOSTILE).click();
  await button(page, 'Focus').click();
  await button(page, 'Export').click();
  await button(page, 'Folded stacks').click();
  await saveTo(page, `${workspace}/part.folded`);
  const lines = readFileSync(`${workspace}/part.folded`, 'utf8').trim().split('\n');
  assert.deepEqual(lines.sort(), [`main;${HOSTILE} 100`, `main;${HOSTILE};parse 50`]);

  await button(page, 'Compare…').click();
  await button(page, 'Open a file…').click();
  await page.getByLabel('Path').fill('before.folded');
  await press(page, 'Enter');
  const changes = list(page, 'Changed functions');
  await expectFirst(changes, 'Function', /^sort$/);
  await expectFirst(changes, 'Change of share', /^\+45.0 pts$/);
  await page.getByLabel('Order').selectOption('time');
  await expectFirst(changes, 'Function', /^parse$/);
  await expectFirst(changes, 'Change', /^−750$/);
  await showTab(page, 'Flame graph');
  await page.locator('.flame canvas').hover({ position: { x: 300, y: 50 } });
  await expectText(page.getByRole('tooltip'), /^sortBaseline300 \(15.0%\)Candidate600 \(60.0%\)/);
  assert.equal(await page.locator('img').count(), 0);
});

const acrossUnits = { view: 'compare', baseline: `${workspace}/small.folded`, candidate: `${workspace}/timed` };

scenario('samples and time compare by share', acrossUnits, async (page) => {
  await eventually(async () =>
    assert.deepEqual((await rowsOf(list(page, 'Changed functions')))[0], {
      Function: 'sort',
      'Baseline self': '600 (60.0%)',
      'Candidate self': '100 ms (10.0%)',
      'Change of share': '−50.0 pts',
      'Share moved': 'Within noise',
      Module: 'app',
    }),
  );
  await expectText(page.locator('.toolbar .total'), /^Total 1,000 → 1.00 s$/);
});

scenario('a narrow window keeps names and shares in view', report('small.folded'), async (page) => {
  const tree = list(page, 'Call tree');
  await page.setViewportSize({ width: 400, height: 800 });
  await eventually(async () =>
    assert.deepEqual(Object.keys((await rowsOf(tree))[0] ?? {}), ['Function', 'Total', 'Self']),
  );
  assert.ok(await tree.evaluate((element) => element.scrollWidth <= element.clientWidth));
});

scenario('the host holds only the session that is shown', report('small.folded'), async (page) => {
  const isOpen = (session: string) =>
    page.evaluate(async (session) => {
      const headers = { Authorization: `Bearer ${new URLSearchParams(location.search).get('token')}` };
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'session/summary', params: { session } });
      return 'result' in ((await (await fetch('/rpc', { method: 'POST', headers, body })).json()) as object);
    }, session);
  const handles = Array.from({ length: 30 }, (_, index) => `s${index + 1}`);
  const countOpen = async () => (await Promise.all(handles.map(isOpen))).filter(Boolean).length;
  await rowOf(list(page, 'Call tree'), 'sort').waitFor();
  const before = await countOpen();
  await page.evaluate((path) => (location.hash = `#view=report&path=${path}`), `${workspace}/before.folded`);
  await expectText(page.locator('.toolbar .total'), /2,000/);
  await eventually(async () => assert.ok(before > 0 && (await countOpen()) <= before));
});

scenario('a file that is no trace gets its error', report('letter.txt'), async (page) => {
  await expectText(page.getByRole('alert'), /speedscope/);
  await button(page, 'Sessions').click();
  await page.setViewportSize({ width: 1000, height: 600 });
  await page.getByText('Options').click();
  await button(page, 'Start recording').click();
  await expectText(page.getByRole('alert'), /Choose a program/);
  const box = await page.getByRole('alert').boundingBox();
  assert.ok(box && box.y + box.height < 600);
});

scenario('the theme follows the system', report('small.folded', 'flameGraph'), async (page) => {
  const pixel = () =>
    page
      .locator('.flame canvas')
      .evaluate((canvas: HTMLCanvasElement) => canvas.getContext('2d')?.getImageData(200, 10, 1, 1).data[1] ?? 0);
  await eventually(async () => assert.ok((await pixel()) > 128));
  await page.emulateMedia({ colorScheme: 'dark' });
  await eventually(async () => assert.ok((await pixel()) < 128));
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), 'rgb(22, 24, 29)');
});

scenario('the slices of a watch open as one session, and compare', {}, async (page) => {
  const openAsOne = async (tag: string) => {
    await button(list(page, 'Sessions'), tag).first().click();
    await page.getByLabel('Time range').selectOption('24');
    await button(page, 'Open as one').click();
  };
  await openAsOne('phase=second');
  await showTab(page, 'Functions');
  await page.reload();
  await expectFirst(list(page, 'Functions'), 'Function', /^second_phase$/);
  await expectFirst(list(page, 'Functions'), 'Self', /\((9\d|100)\.\d%\)/);

  await button(page, 'Compare…').click();
  await openAsOne('phase=first');
  await expectText(rowOf(list(page, 'Changed functions'), 'second_phase'), /\+(9\d|100)\.\d pts/);
});
