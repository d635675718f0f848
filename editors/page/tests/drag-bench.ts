// Prints, as JSON, how long each view takes from the end of a drag on the timeline to its painted answer.
import type { Page } from 'playwright-core';
import { closeBrowser, dragTimeline, given, load, showTab } from './browser';

const DRAGS = 9;

function settled(page: Page): Promise<unknown> {
  return page.waitForFunction(() => document.querySelector('[role=tabpanel] [aria-busy=false]:has(.row, canvas)'));
}

/** Runs in the page. It resolves after the frame that follows the answer to the next drag. */
function timeNextDrag(): Promise<number> {
  return new Promise((resolve) => {
    const released = ({ timeStamp }: Event) => {
      const check = () => {
        if (document.querySelector('[aria-busy=true]')) requestAnimationFrame(check);
        else setTimeout(() => resolve(performance.now() - timeStamp));
      };
      requestAnimationFrame(check);
    };
    addEventListener('pointerup', released, { once: true });
  });
}

const page = await load({ view: 'report', path: given('SESSION') });
const times: Record<string, number[]> = {};
let drags = 0;
for (const tab of ['Call tree', 'Flame graph', 'Bottom-up', 'Functions']) {
  await showTab(page, tab);
  times[tab] = [];
  for (let run = 0; run < DRAGS; run++) {
    await page.keyboard.press('Escape');
    await settled(page);
    // Every range is new to the host, and holds most of the samples.
    const shift = 0.002 * drags++;
    const [time] = await Promise.all([page.evaluate(timeNextDrag), dragTimeline(page, 0.02 + shift, 0.9 + shift, 1)]);
    times[tab].push(time);
  }
}
await closeBrowser();
console.log(JSON.stringify(times));
