// A real program from start to comparison. Each scenario builds on the sessions of the one before.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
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
  rowOf,
  rowsOf,
  scenario,
  selectLastPhase,
  showTab,
  tabTo,
} from './browser';

closeBrowserAtEnd();

async function record(page: Page, name: string, tags: string, args: string): Promise<void> {
  await page.getByLabel('Filter programs').fill('phases');
  await rowOf(list(page, "The workspace's programs"), 'page-phases').click();
  await page.getByLabel('Command').fill(`${await page.getByLabel('Command').inputValue()} ${args}`);
  await page.getByText('Options').click();
  await page.getByLabel('Session name').fill(name);
  await page.getByLabel('Tags', { exact: true }).fill(tags);
  await button(page, 'Start recording').click();
  await expectText(page.getByRole('log'), /^<b>started<\/b>/);
}

async function ended(page: Page): Promise<void> {
  await expectText(page.getByRole('log'), /finished/);
  await page.getByText('Recording', { exact: true }).waitFor({ state: 'detached' });
}

scenario('record, slice and go to the source', {}, async (page) => {
  await page.getByLabel('Wall time').check();
  await record(page, 'before', 'build=old', '700 300');
  await ended(page);
  await showTab(page, 'Functions');
  const functions = list(page, 'Functions');
  await expectFirst(functions, 'Function', /^first_phase$/);

  await selectLastPhase(page, 'second_phase');
  await rowOf(functions, 'second_phase').dblclick();
  await eventually(async () => {
    const [line] = await rowsOf(list(page, 'Source'), '.row[aria-selected=true]');
    assert.match(line?.[''] ?? '', /HOT second/);
    assert.match(line?.Total ?? '', /\((9\d|100)\.\d%\)/);
    assert.match(line?.Self ?? '', /\(([7-9]\d|100)\.\d%\)/);
  });
  await press(page, 'Escape');
  await expectFirst(functions, 'Function', /^first_phase$/);

  await page.getByLabel('Include waiting').check();
  assert.equal(await page.getByLabel('Metric').inputValue(), 'wall');
  await page.getByLabel('Grouping').selectOption('module');
  await expectFirst(functions, 'Function', /page-phases/);
  await page.getByLabel('Grouping').selectOption('thread');
  await expectFirst(functions, 'Total', /100.0%/);

  await showTab(page, 'Call tree');
  await expectFirst(list(page, 'Call tree'), 'Function', /^_start$/);
  await page.getByLabel('Just my code').check();
  await expectFirst(list(page, 'Call tree'), 'Function', /^main$/);
  await showTab(page, 'Hot files');
  await rowOf(list(page, 'Hot files'), 'page-phases.c').dblclick();
  await expectText(list(page, 'Source').locator('.row[aria-selected=true]'), /HOT first/);
});

scenario('a report fills while it records, until it is stopped', {}, async (page) => {
  await record(page, 'after', 'build=new', '100 600000');
  await showTab(page, 'Functions');
  await expectText(list(page, 'Functions').locator('.row').first(), /^second_phase[^%]*(8[5-9]|9\d)\.\d%/);
  await button(page, 'Stop').click();
  await page.getByText('Recording', { exact: true }).waitFor({ state: 'detached' });
});

scenario('reopen, slice and compare by keyboard alone', {}, async (page) => {
  const sessions = list(page, 'Sessions');
  await expectColumn(sessions, 'Name', ['after', 'before']);
  await tabTo(sessions);
  await press(page, 'End', 'Enter');
  const tree = list(page, 'Call tree');
  await rowOf(tree, 'first_phase').waitFor();
  await tabTo(page.getByRole('slider'));
  await press(page, ...Array<string>(20).fill('ArrowRight'));
  await rowOf(tree, 'first_phase').waitFor({ state: 'detached' });
  await press(page, 'Escape');
  await rowOf(tree, 'first_phase').waitFor();

  await tabTo(button(page, 'Sessions'));
  await press(page, 'Enter');
  await expectColumn(sessions, 'Name', ['after', 'before']);
  await tabTo(sessions);
  await press(page, 'Home', 'Shift+ArrowDown');
  await tabTo(button(page, 'Compare'));
  await press(page, 'Enter');
  await eventually(async () => {
    const grown = (await rowsOf(list(page, 'Changed functions'))).find((row) => row.Function === 'second_phase');
    assert.match(grown?.['Change of share'] ?? '', /^\+[4-7]\d\.\d pts$/);
    assert.equal(grown?.['Share moved'], 'Significantly');
  });
});

scenario('the explorer finds, annotates and deletes', {}, async (page) => {
  const sessions = list(page, 'Sessions');
  await rowOf(sessions, 'before').click();
  await page.getByLabel('Notes').fill('<i>slow</i> on Tuesday');
  await page.getByLabel('Search sessions').fill('tuesday');
  await expectColumn(sessions, 'Name', ['before']);
  await button(page, 'Columns').click();
  await page.getByRole('checkbox', { name: 'Notes' }).check();
  await expectColumn(sessions, 'Notes', ['<i>slow</i> on Tuesday']);
  await page.getByLabel('Search sessions').fill('');
  await page.getByLabel('Time range').selectOption('between');
  await page.getByLabel('To', { exact: true }).fill('2001-01-01T00:00');
  await page.getByText('No session matches.').waitFor();
  await page.getByLabel('Time range').selectOption('1');

  await rowOf(sessions, 'after').dblclick({ position: { x: 20, y: 10 } });
  await showTab(page, 'Information');
  await expectText(page.locator('.information'), /Command line.*page-phases 100 600000/);
  await page.getByLabel('Notes').fill('kept');
  await eventually(async () => {
    await showTab(page, 'Functions');
    await showTab(page, 'Information');
    assert.equal(await page.getByLabel('Notes').inputValue(), 'kept');
  });
  await page.reload();
  await button(page, 'Copy the tag build').click();
  await eventually(async () => assert.equal(await page.evaluate(() => navigator.clipboard.readText()), 'build=new'));
  const path = new URLSearchParams(new URL(page.url()).hash).get('path') ?? '';
  assert.ok(path.startsWith(given('WORKSPACE')) && existsSync(path));
  await button(page, 'build=new').click();
  await expectColumn(sessions, 'Name', ['after']);

  await sessions.press('Home');
  await button(page, 'Delete').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await expectColumn(sessions, 'Name', []);
  assert.ok(!existsSync(path));
});
