// A benchmark is run from the gutter, made slower and run again. Each step builds on the one before.
import assert from 'node:assert/strict';
import { closeBrowserAtEnd, eventually, expectText } from '../../page/tests/browser';
import { expectGutter, openWorkbench, runCommand, stepsOf, webview } from './workbench';

closeBrowserAtEnd();
const editor = await openWorkbench();
const step = stepsOf(editor);
const view = editor.getByRole('tree', { name: 'Benchmarks' });
const buttons = editor.locator('.testing-run-glyph');
const codeLine = (code: string) => editor.locator('.view-line', { hasText: code }).first();

async function clickGutter(code: string, button: 'left' | 'right' = 'left'): Promise<void> {
  await eventually(async () => {
    const line = await codeLine(code).boundingBox();
    for (const glyph of await buttons.all())
      if (Math.abs(((await glyph.boundingBox())?.y ?? NaN) - (line?.y ?? NaN)) < 5) return glyph.click({ button });
    assert.fail(`no button beside ${code}`);
  });
}

async function replaceLine(code: string, text: string): Promise<void> {
  await codeLine(code).click();
  await editor.keyboard.press('End');
  await editor.keyboard.press('Shift+Home');
  await editor.keyboard.insertText(text);
  await editor.keyboard.press('Escape');
}

step('the view lists benchmarks and opens one', async () => {
  await runCommand(editor, 'Focus on Benchmarks View');
  await view.getByRole('treeitem', { name: 'Add' }).click();
  await codeLine('public long Add').waitFor();
  await editor.locator('.codelens-decoration', { hasText: 'Profile this benchmark' }).first().waitFor();
});

step('run from the gutter', async () => {
  await clickGutter('public long Add');
  await expectText(view, /Short.*s ± .*s, σ .*s, 0 B/);
});

step('a build error is a diagnostic', async () => {
  await replaceLine('// SLOWER', 'sum += missing;');
  await clickGutter('public long Add');
  await editor.locator('.squiggly-error').first().waitFor();
  await runCommand(editor, 'Notifications: Clear All Notifications');
});

step('a slower run is a regression in the history', async () => {
  await replaceLine('sum += missing', 'for (int i = 0; i < 100000; i++) sum = sum * 31 + i;');
  await clickGutter('public long Add');
  await view
    .getByRole('treeitem')
    .filter({ hasText: /\+[\d.]+%/ })
    .click();
  const rows = webview(editor).locator('tbody tr');
  await expectText(rows.first(), /\+\d{3,}\.\d%Slower, beyond the error/);
  await expectText(rows.last(), /First run/);
  assert.equal(await webview(editor).locator('svg circle').count(), 2);
});

step('the profile shows the slow line', async () => {
  await view.getByRole('treeitem', { name: 'Add' }).click();
  await clickGutter('public long Add', 'right');
  await eventually(async () => {
    const item = editor.getByRole('menuitem', { name: 'Profile This Benchmark' });
    await item.click({ timeout: 5000 });
    await item.waitFor({ state: 'hidden', timeout: 2000 });
  });
  await expectGutter(editor, 'sum * 31', /^([3-9]\d|100)\.\d%$/);
  await expectGutter(editor, '// SETUP', /^$/);
});
