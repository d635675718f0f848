// The Memory tab, on a program that leaks 500 orders at each SIGUSR1. Each scenario builds on the one before.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import {
  button,
  closeBrowserAtEnd,
  eventually,
  expectColumn,
  expectFirst,
  expectText,
  given,
  list,
  pressIn,
  rowOf,
  scenario,
  showTab,
} from './browser';

closeBrowserAtEnd();
const live = { view: 'report', path: given('SESSION'), tab: 'memory' };

scenario('from two snapshots to the static that holds the leak', live, async (page) => {
  await expectText(page.locator('.memory .status'), /Take a snapshot/);
  await button(page, 'Take snapshot').click();
  await expectFirst(list(page, 'Types'), 'Type', /^Zoo.Slot\[]$/);

  process.kill(Number(given('PID')), 'SIGUSR1');
  await eventually(() => assert.match(readFileSync(given('OUTPUT'), 'utf8'), /grown/));
  await button(page, 'Take snapshot').click();
  await expectFirst(list(page, 'Types'), 'Count change', /^\+500$/);
  await rowOf(list(page, 'Types'), 'Zoo.Shop+Order').click();
  await expectColumn(list(page, 'Paths to roots'), 'Held by', [
    'Zoo.Shop+Order',
    'Zoo.Shop+Order[]',
    'System.Collections.Generic.List<Zoo.Shop+Order>',
    'static Zoo.Shop.Retained',
  ]);

  await button(page, 'Take full dump').click();
  await expectFirst(list(page, 'Instances'), 'Value', /^Id = 0$/);
  await list(page, 'Instances').locator('a').nth(3).click();
  await expectColumn(list(page, 'Fields'), 'Value', ['3', '']);
  await showTab(page, 'Referrers');
  await expectColumn(list(page, 'References'), 'Field', ['[3]']);
  await list(page, 'References').locator('a').click();
  await expectColumn(list(page, 'References'), 'Field', ['_items']);
  await button(page.locator('.memory'), 'Back').click();
  await expectColumn(list(page, 'References'), 'Field', ['[3]']);
});

scenario('the treemap has areas in proportion, and zooms', live, async (page) => {
  await showTab(page, 'Dominators');
  await expectFirst(list(page, 'Dominator tree'), 'Holder', /^static Zoo.Program.Sparse$/);
  const cell = (title: RegExp) => page.locator('.treemap').getByTitle(title);
  const areaOf = async (title: RegExp) => {
    const box = await cell(title).boundingBox();
    return box ? (box.width + 1) * (box.height + 1) : 0;
  };
  const ratio = (await areaOf(/^static Zoo.Shop.Retained/)) / (await areaOf(/^static Zoo.Program.Sparse/));
  assert.ok(Math.abs(ratio / (160_440 / 801_272) - 1) < 0.02, `the ratio is ${ratio}`);

  await cell(/^static Zoo.Shop.Retained/).click({ position: { x: 5, y: 5 } });
  await cell(/^static Zoo.Program.Sparse/).waitFor({ state: 'detached' });
  await cell(/^System.Byte\[]\s1,500 objects/).click();
  await expectFirst(list(page, 'Paths to roots'), 'Held by', /^System.Byte\[]$/);
  await button(page, 'Zoom out').click();
  await cell(/^static Zoo.Program.Sparse/).waitFor();
});

scenario('inspections, statics and live counts', live, async (page) => {
  await showTab(page, 'Inspections');
  await rowOf(list(page, 'Inspections'), 'Zoo.Subscriber').click();
  await expectColumn(list(page, 'Fields'), 'Field', ['state']);
  await expectText(list(page, 'Paths to roots').locator('.row').last(), /^static Zoo.Program.Changed/);

  await showTab(page, 'Statics');
  await page.locator('.memory').getByLabel('Search').fill('sample');
  await rowOf(list(page, 'Statics'), 'sample').click();
  await expectFirst(list(page, 'Fields'), 'Value', /^Zoë <b>"é😀"<\/b>$/);
  await rowOf(list(page, 'Fields'), 'Name').click();
  await page.keyboard.press('End');
  await rowOf(list(page, 'Fields'), 'Grid').locator('.twisty').click();
  await rowOf(list(page, 'Fields'), 'Grid').and(page.locator('[aria-expanded=true]')).waitFor();
  await pressIn(list(page, 'Fields'), 'End');
  await rowOf(list(page, 'Fields'), '[1,2]').waitFor();

  await showTab(page, 'Live counts');
  await page.getByLabel('Search types').fill('zoo.stuck');
  await expectColumn(list(page, 'Live counts'), 'Count', ['1,500']);
  await button(page, 'Count again').click();
  await expectColumn(list(page, 'Live counts'), 'Since the last count', ['0']);
});

scenario('a heap file opens on its types', { view: 'report', path: given('GCDUMP') }, async (page) => {
  await expectColumn(list(page, 'Types'), 'Type', ['<img src=x onerror=alert(1)>']);
  await expectText(page.locator('.memory .banner'), /incomplete/);
});

scenario('heap growth', { view: 'compare', baseline: given('GCDUMP'), candidate: live.path }, async (page) => {
  await showTab(page, 'Heap growth');
  await expectText(rowOf(list(page, 'Heap growth'), 'Zoo.Shop+Order'), /\+141 KiB\+1,500/);
});
