// An untrusted workspace whose host runs through ssh, in another folder.
import assert from 'node:assert/strict';
import { closeBrowserAtEnd, eventually } from '../../page/tests/browser';
import { expectGutter, openWorkbench, pick, runCommand, stepsOf, webview } from './workbench';

closeBrowserAtEnd();
const editor = await openWorkbench();
const page = webview(editor);
const step = stepsOf(editor);

step('a session there leads to the source here', async () => {
  await editor.locator('.statusbar-item', { hasText: 'Restricted Mode' }).waitFor();
  await runCommand(editor, 'diaghost: Open Session or Trace');
  await eventually(() => pick(editor, 'remote'));
  await page.locator('.grid[aria-label="Call tree"]').getByTitle('first_phase', { exact: true }).first().dblclick();
  await expectGutter(editor, 'HOT first', /^(6|7)\d\.\d%$/);
  // The explorer selects the file only if it is the workspace's own.
  await editor.locator('.explorer-folders-view .selected', { hasText: 'page-phases.c' }).waitFor();
});

step('nothing can be launched', async () => {
  await page.getByRole('button', { name: 'Sessions', exact: true }).click();
  await page.getByText(/trust/i).first().waitFor();
  assert.ok(await page.getByRole('button', { name: 'Start recording' }).isDisabled());
});
