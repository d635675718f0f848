// A source file with each line's share, for where there is no editor.
import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import { Button } from '../components/controls';
import { type Column, Grid } from '../components/grid';
import { Pane, Split } from '../components/layout';
import { Status } from '../components/status';
import { baseName } from '../format';
import { useQuery } from '../hooks';
import { shareColumn } from './columns';
import { useReport } from './report';

interface Line {
  line: number;
  text: string;
  self: number;
  total: number;
}

const CHARACTER_WIDTH = 7.3;
const LONGEST_SHOWN = 400;

export function focusView(): void {
  document.querySelector<HTMLElement>('[role=tabpanel] :is(.grid, .flame)')?.focus();
}

function Source({ place }: { place: { file: string; line: number } }) {
  const report = useReport();
  const { file } = place;
  const source = useQuery('source/get', { session: report.session, ...place });
  const hot = useQuery('profile/hotLines', report.metric && { ...report.scope, file }, report.revision).data;
  const texts = useMemo(() => source.data?.text.replace(/\r?\n$/, '').split(/\r?\n/) ?? [], [source.data]);
  const longest = useMemo(() => texts.reduce((most, text) => Math.max(most, text.length), 0), [texts]);
  const weights = useMemo(() => new Map(hot?.lines.map((one) => [one.line, one])), [hot]);
  const reveal = useMemo(
    () => source.data && { index: Math.min(source.data.line ?? place.line, texts.length) - 1 },
    [source.data],
  );

  const share = (id: 'self' | 'total') => shareColumn(id, hot?.total ?? 0, report.formatWeight);
  const columns: Column<Line>[] = [
    ...(hot ? [share('total'), share('self')] : []),
    { id: 'line', title: 'Line', width: 52, numeric: true, text: (row) => String(row.line) },
    {
      id: 'text',
      title: '',
      width: 24 + CHARACTER_WIDTH * Math.min(longest, LONGEST_SHOWN),
      grow: 1,
      text: (row) => row.text,
    },
  ];
  const close = () => {
    report.source.value = undefined;
    focusView();
  };
  return (
    <div class="pane source">
      <Pane
        title={baseName(file)}
        tooltip={file}
        tools={<Button kind="quiet" icon="close" title="Close the source" onClick={close} />}
      >
        {hot?.stale && <div class="banner">The file has changed since the recording, so its lines have no shares.</div>}
        <Grid<Line>
          label="Source"
          multiple
          columns={columns}
          count={texts.length}
          rowAt={(index) => ({
            line: index + 1,
            text: texts[index] ?? '',
            self: 0,
            total: 0,
            ...weights.get(index + 1),
          })}
          keyOf={(row) => String(row.line)}
          reveal={reveal}
        >
          <Status of={source} />
        </Grid>
      </Pane>
    </div>
  );
}

/** A tab's view, with the source below it once a line is opened. */
export function TabPanel({ label, children }: { label: string; children: ComponentChildren }) {
  const place = useReport().source.value;
  return (
    <Split direction="column" share={0.55}>
      <div class="pane" role="tabpanel" aria-label={label}>
        {children}
      </div>
      {place && <Source key={place.file} place={place} />}
    </Split>
  );
}
