import { attempt, host } from '../../app';
import { Pane } from '../../components/layout';
import { PagedGrid, useWindow } from '../../components/paged-grid';
import { fromWorkspace } from '../../components/path-picker';
import { baseName } from '../../format';
import { shareColumn } from '../columns';
import { useReport } from '../report';

export function HotFiles() {
  const report = useReport();
  const { scope } = report;
  const window = useWindow(
    async (page, signal) => {
      const { files, ...rest } = await host.request('profile/hotFiles', { ...scope, ...page }, signal);
      return { ...rest, rows: files };
    },
    scope,
    report.revision,
  );
  const openHottestLine = ({ file }: { file: string }) =>
    attempt(async () => {
      const { lines } = await host.request('profile/hotLines', { ...scope, file });
      report.open({ file, line: lines.sort((a, b) => b.self - a.self || b.total - a.total)[0]?.line });
    });
  const total = window.data?.total ?? 0;
  return (
    <Pane>
      <PagedGrid
        label="Hot files"
        multiple
        window={window}
        columns={[
          { id: 'name', title: 'File', width: 160, narrowWidth: 120, grow: 1, text: (row) => baseName(row.file) },
          shareColumn('self', total, report.formatWeight),
          shareColumn('total', total, report.formatWeight),
          { id: 'path', title: 'Path', minor: true, width: 160, grow: 2, text: (row) => fromWorkspace(row.file) },
        ]}
        keyOf={(row) => row.file}
        onOpen={openHottestLine}
        empty="No sample that passes the filter has a source line. Programs need debug information for those."
      />
    </Pane>
  );
}
