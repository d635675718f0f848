// @ts-check
// Opens three exports in real viewers, and prints what each shows as JSON.
// Arguments: the folder of the npm packages, Chromium, a speedscope file, a Chromium trace, an HTML report.
'use strict';

const fs = require('fs');
const [packages, executablePath, speedscopeFile, traceFile, reportFile] = process.argv.slice(2);
const { chromium } = require(`${packages}/node_modules/playwright-core`);

/** @param {any} page */
async function readSpeedscope(page) {
  await page.goto(`file://${packages}/node_modules/speedscope/dist/release/index.html`);
  await page.setInputFiles('input[type=file]', speedscopeFile);
  await page.getByText('Sandwich').click();
  await page.getByText('größe').waitFor();
  return page.innerText('body');
}

/** The names that the trace engine of Chromium's own developer tools finds. @param {any} page */
async function readTrace(page) {
  await page.goto('devtools://devtools/bundled/devtools_app.html');
  return page.evaluate(async (/** @type {string} */ text) => {
    const trace = await import('devtools://devtools/bundled/models/trace/trace.js');
    const model = trace.TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(text).traceEvents);
    const parsed = model.parsedTrace().data ?? model.parsedTrace();
    const threads = [...parsed.Renderer.processes.values()].flatMap((process) => [...process.threads.values()]);
    return [...threads.flatMap((thread) => thread.entries), ...parsed.UserTimings.performanceMeasures].map((entry) => entry.name);
  }, fs.readFileSync(traceFile, 'utf8'));
}

async function main() {
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  try {
    const report = await browser.newPage();
    /** @type {string[]} */
    const problems = [];
    report.on('pageerror', (/** @type {Error} */ error) => problems.push(error.message));
    report.on('request', (/** @type {any} */ request) => request.isNavigationRequest() || problems.push(request.url()));
    await report.goto(`file://${reportFile}`);
    await report.locator('#flame div', { hasText: 'sort' }).click();
    console.log(JSON.stringify({
      report: await report.innerText('body'),
      reportTitle: await report.title(),
      problems,
      speedscope: await readSpeedscope(await browser.newPage()),
      chromium: await readTrace(await browser.newPage()),
    }));
  } finally {
    await browser.close();
  }
}

main();
