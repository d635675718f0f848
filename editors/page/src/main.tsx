import 'uplot/dist/uPlot.min.css';
import './styles/theme.css';
import './styles/base.css';
import './styles/grid.css';
import './styles/chart.css';
import './styles/screens.css';
import { signal } from '@preact/signals';
import { render } from 'preact';
import { useEffect, useErrorBoundary } from 'preact/hooks';
import { navigate, notice, route, shell, show, showAgain, surroundings, theme, visit } from './app';
import { CompareScreen } from './compare/compare-screen';
import { Button } from './components/controls';
import { openDialog } from './components/dialog';
import { Icon } from './components/icon';
import { Spacer } from './components/layout';
import { Status } from './components/status';
import { TitleBar } from './components/title-bar';
import { messageOf } from './format';
import { LiveScreen } from './live/live-screen';
import { ReportScreen } from './report/report-screen';
import type { Route } from './shell/editor-protocol';
import { Explorer } from './start/explorer';
import { RecordPanel } from './start/record-panel';

const NOTICE_MS = 4000;

const disconnected = signal<string>();

function StartScreen({ compareWith, tag }: Extract<Route, { view: 'start' }>) {
  return (
    <>
      <header class="toolbar titlebar">
        <Icon name="flame" />
        <h1>diaghost</h1>
        <Spacer />
        <Button icon="pulse" onClick={() => navigate({ view: 'live' })}>
          Live diagnostics
        </Button>
      </header>
      <div class="start">
        <RecordPanel />
        <Explorer compareWith={compareWith} tag={tag} />
      </div>
    </>
  );
}

function Screen({ shown }: { shown: Route }) {
  const [error] = useErrorBoundary() as [unknown, unknown];
  if (error)
    return (
      <>
        <TitleBar title="This view failed" />
        <Status of={{ loading: false, error: messageOf(error) }} />
      </>
    );
  if (shown.view === 'report') return <ReportScreen {...shown} />;
  if (shown.view === 'compare') return <CompareScreen {...shown} />;
  if (shown.view === 'live') return <LiveScreen {...shown} />;
  return <StartScreen {...shown} />;
}

/** News goes away by itself; a failure stays until it is read. */
function Notice() {
  const current = notice.value;
  const dismiss = () => (notice.value = undefined);
  useEffect(() => {
    const timer = current?.failed === false ? setTimeout(dismiss, NOTICE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [current]);
  return current ? (
    <div class={`notice ${current.failed ? 'failed' : ''}`} role={current.failed ? 'alert' : 'status'}>
      <span>{current.text}</span>
      <Button kind="quiet" icon="close" title="Dismiss" onClick={dismiss} />
    </div>
  ) : null;
}

function Page() {
  return (
    <>
      {disconnected.value && (
        <div class="banner failed" role="alert">
          {disconnected.value}
        </div>
      )}
      <main class="screen" key={visit.value}>
        {surroundings.value ? <Screen shown={route.value} /> : <Status of={{ loading: !disconnected.value }} />}
      </main>
      {openDialog.value}
      <Notice />
    </>
  );
}

render(<Page />, document.body);

shell
  .start({
    navigate: show,
    hostRestarted: showAgain,
    disconnected: (reason) => (disconnected.value = reason),
    themeChanged(dark) {
      document.documentElement.dataset.theme = dark ? 'dark' : 'light';
      theme.value = { dark };
    },
  })
  .then((given) => {
    show(given.route);
    surroundings.value = given;
  })
  .catch((error: unknown) => (disconnected.value = messageOf(error)));
