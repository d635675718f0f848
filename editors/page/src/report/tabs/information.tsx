// What was recorded, where and how.
import { copyText, navigate } from '../../app';
import { Button } from '../../components/controls';
import { Facts } from '../../components/layout';
import { formatCount, formatDate, formatDuration, formatValue, titleOf } from '../../format';
import { Notes } from '../notes';
import { metricTitle, useReport } from '../report';

export function Information() {
  const report = useReport();
  const summary = report.summary.value;
  const takesNotes = summary.format === 'diaghost' && !summary.recording && typeof report.origin === 'string';
  const keep = (notes: string) => (report.summary.value = { ...report.summary.value, notes });
  const tags = Object.entries(summary.tags);
  const facts: [string, string][] = [
    ...Object.entries(summary.info).map(([key, value]): [string, string] => [titleOf(key), value]),
    ['Started', formatDate(summary.startedAt ?? '')],
    ['Duration', formatDuration(summary.durationMs)],
    ['Threads', formatCount(summary.threads.length)],
    ...summary.metrics.map(({ id, total, unit }): [string, string] => [metricTitle(id), formatValue(total, unit)]),
    ['Format', summary.format],
    ['Path', summary.path],
    ['Caveats', summary.diagnostics.map(({ message }) => message).join('\n')],
  ];
  const copyAll = () =>
    copyText([...facts, ...tags].flatMap(([key, value]) => (value ? `${key}: ${value}` : [])).join('\n'));
  const tagRow = ([key, value]: [string, string]) => (
    <div key={key} class="tag-row">
      <button
        class="tag"
        title="List the sessions with this tag"
        onClick={() => navigate({ view: 'start', tag: [key, value] })}
      >
        {key}={value}
      </button>
      <Button kind="quiet" icon="copy" title={`Copy the tag ${key}`} onClick={() => copyText(`${key}=${value}`)} />
    </div>
  );
  return (
    <div class="scroll information">
      <div class="toolbar">
        <Button icon="copy" onClick={copyAll}>
          Copy all
        </Button>
      </div>
      <Facts
        facts={[
          ...facts,
          ['Tags', tags.length > 0 ? tags.map(tagRow) : undefined],
          ['Notes', takesNotes ? <Notes path={summary.path} notes={summary.notes} onSaved={keep} /> : undefined],
        ]}
      />
    </div>
  );
}
