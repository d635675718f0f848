// The tools' tabs, on sessions of programs that do known things, and the live panel on a running one.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import {
  button,
  closeBrowserAtEnd,
  dragTimeline,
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
} from './browser';

closeBrowserAtEnd();

const workspace = given('WORKSPACE');

scenario(
  'the .NET tools lead from their rows to the code',
  { view: 'report', path: given('SESSION'), tab: 'exceptions' },
  async (page) => {
    const exceptions = list(page, 'exceptions');
    await rowOf(exceptions, '<b>far</b>, "away"').dblclick();
    await expectText(page.getByLabel('Details', { exact: true }), /Unwound.*Inner.*Outer/);
    await expectFirst(list(page, 'Stack'), 'Stack, innermost first', /./);
    await expectText(list(page, 'Source').locator('.row[aria-selected=true]'), /HOT throw/);
    await button(page, 'Close the source').click();

    await showTab(page, 'Activities');
    await page.getByLabel('Nesting').selectOption('roots');
    await rowOf(list(page, 'spans'), 'left').click();
    await expectText(list(page, 'Nested spans'), /left.*SELECT \[a\]/);
    await page.getByLabel('Metric').selectOption('exceptions');
    await showTab(page, 'Bottom-up');
    await expectColumn(list(page, 'Bottom-up tree'), 'Self', ['20 (100.0%)'], '.row[aria-level="1"]');
    await expectFirst(list(page, 'Bottom-up tree'), 'Function', /FormatException/);
    await page.getByTitle('Remove the span').click();
    await expectText(page.locator('.toolbar .total'), /^Total 42$/);
    await button(page, 'All threads').click();
    await page.getByRole('checkbox', { name: `(${given('PID')})` }).check();
    await expectText(page.locator('.toolbar .total'), /^Total 2$/);
    await page.getByRole('checkbox', { name: 'All', exact: true }).check();
    await press(page, 'Escape');

    await showTab(page, 'Async');
    await page.getByLabel('Show').selectOption('By name');
    await page.getByLabel('Search', { exact: true }).fill('Task: Left');
    await expectColumn(list(page, 'tasks'), 'Count', ['10']);

    await showTab(page, 'Contention');
    await list(page, 'Thread states').locator('canvas').first().waitFor();
    await page.getByLabel('Show').selectOption('Thread pool');
    await list(page, 'threadPool').locator('.row.worse').first().waitFor();

    await showTab(page, 'Allocations');
    await page.getByLabel('Search', { exact: true }).fill('Litter');
    await list(page, 'allocations').getByText('Litter').dblclick();
    await expectText(list(page, 'Bottom-up tree'), /Litter/);
    await page.getByTitle('Remove the focus').click();

    await showTab(page, 'GC');
    await pressIn(list(page, 'gcs'), 'End');
    await showTab(page, 'Heaps');
    await expectFirst(list(page, 'gcHeaps'), 'Heap', /^0$/);
    await showTab(page, 'Freed objects');
    await expectText(list(page, 'gcFreed'), /Litter.*Waste/);

    await showTab(page, 'Events');
    const count = async () => Number(await list(page, 'events').getAttribute('aria-rowcount')) - 1;
    await expectFirst(list(page, 'events'), 'Provider', /./);
    const all = await count();
    await dragTimeline(page, 0.5, 1.01);
    await eventually(async () => assert.ok((await count()) < all));
    await press(page, 'Escape');
    await page.getByLabel('Search', { exact: true }).fill('on the way');
    await eventually(async () => assert.equal(await count(), 1));
    await button(page, 'Export table').click();
    await button(page, 'CSV').click();
    await saveTo(page, `${workspace}/events.csv`);
    assert.match(readFileSync(`${workspace}/events.csv`, 'utf8'), /^timeMs,.*\r?\n.*TimeoutException.*\r?\n$/);
  },
);

scenario('the live panel follows a process', { view: 'live' }, async (page) => {
  const program = spawn('dotnet', [given('SCENES')], { stdio: ['pipe', 'pipe', 'inherit'] });
  const play = async (scene: string) => {
    program.stdin.write(`${scene}\n`);
    await once(program.stdout, 'data');
  };
  try {
    await play('Nothing');
    await page.getByLabel('Filter processes').fill(String(program.pid));
    await rowOf(list(page, 'Processes'), String(program.pid)).dblclick();
    await expectText(page.getByRole('figure', { name: 'Working set' }), /\d Mi?B/);
    const titles = ['CPU', 'GC heap', 'Working set', 'Allocation rate', 'Time in GC', 'Types'];
    await eventually(async () => assert.deepEqual(await page.locator('.charts h3').allTextContents(), titles));

    await play('Unwind');
    await page.getByTitle('System.TimeoutException: on the way').waitFor();
    await button(page, 'Force a collection').click();
    await page
      .getByTitle(/^Gen 2 collection/)
      .first()
      .waitFor();

    await button(page, 'Start allocation recording').click();
    await button(page, 'Stop allocation recording').waitFor();
    await play('Waste');
    await list(page, 'allocations').getByText('Litter').waitFor();
    await button(page, 'Stop allocation recording').click();
    await button(page, 'Start allocation recording').waitFor();
    await button(page, 'Reset allocations').click();
    await list(page, 'allocations').getByText('Litter').waitFor({ state: 'detached' });

    await showTab(page, 'Counters');
    await page.getByLabel('Search', { exact: true }).fill('exception-count');
    await rowOf(list(page, 'counters'), 'exception-count').click();
    await page.getByRole('figure', { name: 'exception-count' }).waitFor();

    await button(page, 'Record CPU profile').click();
    await page.getByRole('slider').waitFor();
    await eventually(async () => {
      await play('Waste');
      assert.ok(await page.getByRole('tab', { name: 'Call tree' }).isVisible());
    });
  } finally {
    program.kill();
  }
});

scenario('calls and files are counted while a native program runs', {}, async (page) => {
  await page.getByLabel('Command').fill('./page-phases 20 600000');
  await page.getByLabel('Calls', { exact: true }).check();
  await page.getByLabel('File I/O').check();
  await button(page, 'Start recording').click();
  await showTab(page, 'Calls');
  await rowOf(list(page, 'Current stacks'), 'second_phase').waitFor();
  await eventually(async () => {
    const first = (await rowsOf(list(page, 'calls'))).find((row) => Object.values(row).includes('first_phase'));
    assert.equal(first?.Calls, '1');
  });
  await button(page, 'Pause tracing').click();
  await button(page, 'Resume tracing').click();
  await button(page, 'Pause tracing').waitFor();
  await button(page, 'Stop').click();

  await rowOf(list(page, 'calls'), 'first_phase').dblclick();
  await expectColumn(list(page, 'Callers'), 'Callers', ['main']);
  await expectText(list(page, 'Source'), /first_phase/);
  await showTab(page, 'File I/O');
  await expectFirst(list(page, 'files'), 'Written', /^15 B$/);
  await list(page, 'files').locator('.row').first().dblclick();
  await page.getByLabel('Metric').selectOption('writtenBytes');
  await expectText(page.getByTitle('Remove this label'), /^file=/);
  await expectText(page.locator('.toolbar .total'), /^Total 15 B$/);
});
