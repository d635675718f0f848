// From an empty editor to a comparison. Each step builds on the one before.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { once } from 'node:events';
import { createServer } from 'node:net';
import {
  button,
  closeBrowserAtEnd,
  eventually,
  expectFirst,
  expectText,
  given,
  list,
  rowsOf,
  selectLastPhase,
} from '../../page/tests/browser';
import { expectGutter, openFile, openWorkbench, pick, runCommand, stepsOf, webview } from './workbench';

closeBrowserAtEnd();
const editor = await openWorkbench();
const page = webview(editor);
const status = editor.locator('.statusbar-item', { hasText: 'Recording' });
const hostPids = () => readFileSync(given('PID_LOG'), 'utf8').trim().split('\n').map(Number);

const step = stepsOf(editor);

async function record(name: string, args: string): Promise<void> {
  await list(page, "The workspace's programs").getByTitle('page-phases', { exact: true }).first().click();
  await page.getByLabel('Command').fill(`${await page.getByLabel('Command').inputValue()} ${args}`);
  await page.getByText('Options').click();
  await page.getByLabel('Session name').fill(name);
  if (name === 'after') await page.getByLabel(/terminal/i).check();
  await button(page, 'Start recording').click();
}

step('record and slice', async () => {
  await runCommand(editor, 'diaghost: Show Profiler');
  await record('before', '700 300');
  await expectText(page.getByRole('log'), /finished/);
  await status.waitFor({ state: 'hidden' });
  await page.getByRole('tab', { name: 'Functions', exact: true }).click();
  await expectFirst(list(page, 'Functions'), 'Function', /^first_phase$/);
  await selectLastPhase(page, 'second_phase');
});

step('go to the source, whose gutter follows the slice', async () => {
  await list(page, 'Functions').getByTitle('second_phase', { exact: true }).first().dblclick();
  await expectGutter(editor, 'HOT second', /^(9\d|100)\.\d%$/);
  await expectGutter(editor, 'HOT first', /^$/);
  await list(page, 'Functions').press('Escape');
  await expectGutter(editor, 'HOT first', /^(6|7)\d\.\d%$/);
  await expectText(editor.locator('.codelens-decoration', { hasText: 'first_phase' }), /(6|7)\d\.\d%/);
});

step('the gutter follows unsaved edits, and can be hidden', async () => {
  await editor.locator('.view-line', { hasText: 'HOT first' }).click();
  await editor.keyboard.press('Control+Shift+Enter');
  await editor.keyboard.insertText('/* a new line */');
  await expectGutter(editor, 'a new line', /^$/);
  await expectGutter(editor, 'HOT first', /^(6|7)\d\.\d%$/);
  await editor.locator('.view-line', { hasText: 'HOT second' }).click();
  await editor.keyboard.press('End');
  await editor.keyboard.insertText('/* changed */');
  await expectGutter(editor, 'HOT second', /^$/);
  await runCommand(editor, 'diaghost: Toggle Hot Lines');
  await expectGutter(editor, 'HOT first', /^no gutter$/);
  await runCommand(editor, 'diaghost: Toggle Hot Lines');
  await expectGutter(editor, 'HOT first', /%$/);
});

step('a host that dies is started again', async () => {
  const [pid, ...others] = hostPids();
  assert.ok(pid && others.length === 0);
  process.kill(pid, 'SIGKILL');
  await eventually(() => assert.equal(hostPids().length, 2));
  await expectGutter(editor, 'HOT first', /^(6|7)\d\.\d%$/);
  await runCommand(editor, 'View: Revert and Close Editor');
});

step('the status bar stops a recording', async () => {
  await runCommand(editor, 'diaghost: Show Profiler');
  await button(page, 'Sessions').click();
  await record('after', '100 600000');
  await page.getByRole('tab', { name: 'Functions', exact: true }).click();
  await expectText(list(page, 'Functions').locator('.row').first(), /^second_phase[^%]*(8[5-9]|9\d)\.\d%/);
  await status.click();
  await status.waitFor({ state: 'hidden' });
});

step('reopen and compare', async () => {
  await runCommand(editor, 'diaghost: Open Session or Trace');
  await pick(editor, 'before');
  await page.getByRole('tab', { name: 'Functions', exact: true }).click();
  await expectFirst(list(page, 'Functions'), 'Function', /^first_phase$/);
  await button(page, 'Sessions').click();
  await list(page, 'Sessions').getByTitle('after', { exact: true }).first().click();
  await list(page, 'Sessions').press('Shift+ArrowDown');
  await button(page, 'Compare').click();
  await eventually(async () => {
    const grown = (await rowsOf(list(page, 'Changed functions'))).find((row) => row.Function === 'second_phase');
    assert.equal(grown?.['Share moved'], 'Significantly');
  });
});

step('a trace file opens in the report', async () => {
  await runCommand(editor, 'View: Close All Editors');
  await openFile(editor, 'small.folded');
  await list(page, 'Call tree').getByTitle('<img src=x onerror=alert(1)>', { exact: true }).first().waitFor();
});

/** As much of a debug adapter as says which process it debugs. */
async function serveDebugAdapter(pid: number): Promise<number> {
  const server = createServer((socket) => {
    const send = (message: object) => {
      const body = JSON.stringify({ seq: 0, ...message });
      socket.write(`Content-Length: ${body.length}\r\n\r\n${body}`);
    };
    socket.unref().on('error', () => undefined);
    socket.on('data', (data) => {
      for (const body of data
        .toString()
        .split(/Content-Length: \d+\r\n\r\n/)
        .filter(Boolean)) {
        const { seq, command } = JSON.parse(body) as { seq: number; command: string };
        send({ type: 'response', request_seq: seq, command, success: true, body: {} });
        if (command === 'attach')
          send({ type: 'event', event: 'process', body: { name: 'app', systemProcessId: pid } });
      }
    });
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return (server.address() as { port: number }).port;
}

step('the live panel opens on the program that is debugged', async () => {
  const program = spawn(`${given('WORKSPACE')}/page-phases`, ['600000', '0'], { stdio: 'ignore' });
  try {
    const debugServer = await serveDebugAdapter(program.pid ?? 0);
    const configurations = [{ name: 'The app', type: 'node', request: 'attach', debugServer }];
    mkdirSync(`${given('WORKSPACE')}/.vscode`);
    writeFileSync(`${given('WORKSPACE')}/.vscode/launch.json`, JSON.stringify({ configurations }));
    await runCommand(editor, 'View: Close All Editors');
    await eventually(async () => {
      await runCommand(editor, 'Debug: Select and Start Debugging');
      await pick(editor, 'The app');
    });
    await page.getByText('page-phases').first().waitFor();
    await page.locator('canvas').first().waitFor();
  } finally {
    program.kill();
  }
});
