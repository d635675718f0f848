// Two versions of a service in a real fleet: the first computes, and the other sorts.
import { button, closeBrowserAtEnd, expectFirst, expectText, list, scenario, showTab } from './browser';

closeBrowserAtEnd();

scenario('a version opens from the fleet, and compares with another', {}, async (page) => {
  await button(page, 'Fleet…').click();
  await page.getByLabel('Time range').last().selectOption('any');
  await page.getByLabel('host=libc-host').check();
  await button(page.getByRole('dialog'), 'Open').click();
  await expectText(page.getByRole('heading', { level: 1 }), /^Fleet host=libc-host$/);
  await showTab(page, 'Functions');
  await expectFirst(list(page, 'Functions'), 'Function', /^compare_items$/);

  await button(page, 'Compare…').click();
  await button(page, 'Fleet…').click();
  await page.getByTitle('Remove this tag').click();
  await page.getByLabel('version=1').check();
  await button(page.getByRole('dialog'), 'Open').click();
  await expectFirst(list(page, 'Changed functions'), 'Function', /^compare_items$/);
  await page.reload();
  await expectFirst(list(page, 'Changed functions'), 'Baseline self', /^0 /);
});
