// The shell inside a VS Code webview: see editor-protocol.ts.
import { Client, type Message } from './client';
import type { Shell } from './shell';

export interface WebviewApi {
  postMessage(message: Message): void;
}

export function webviewShell(api: WebviewApi): Shell {
  const client = new Client((message) => api.postMessage(message));
  window.addEventListener('message', (event: MessageEvent<Message>) => client.receive(event.data));

  return {
    client,
    start(events) {
      const readTheme = () => events.themeChanged(!document.body.dataset.vscodeThemeKind?.endsWith('light'));
      // A change between two dark themes shows only in the root's style.
      new MutationObserver(readTheme).observe(document.documentElement, { attributeFilter: ['style'] });
      new MutationObserver(readTheme).observe(document.body, { attributeFilter: ['class'] });
      readTheme();
      client.on('editor/navigate', events.navigate);
      client.on('editor/hostDidRestart', events.hostRestarted);
      return client.request('editor/ready', {});
    },
    remember: () => undefined,
    openSource: (place) => client.request('editor/openSource', place),
    pickPath: (options) => client.request('editor/pickPath', options),
    startInTerminal: (params) => client.request('editor/startInTerminal', params),
    didShow: (view) => client.request('editor/didShow', view),
  };
}
