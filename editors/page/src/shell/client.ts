// A JSON-RPC client over any channel that carries whole messages.
import type { Methods, Notifications } from '../../../generated/protocol';
import type { EditorNotifications, EditorRequests } from './editor-protocol';

type Requests = Methods & EditorRequests;
type Incoming = Notifications & EditorNotifications;

export type Method = keyof Requests;
export type Params<M extends Method> = Requests[M]['params'];
export type Result<M extends Method> = Requests[M]['result'];

export interface Message {
  jsonrpc: '2.0';
  id?: number;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { message: string };
}

export class Client {
  private lastId = 0;
  private readonly waiting = new Map<number, (reply: Message) => void>();
  private readonly listeners = new EventTarget();

  constructor(private readonly send: (message: Message) => void) {}

  /** Aborting `signal` cancels the work on the host too. */
  request<M extends Method>(method: M, params: Params<M>, signal?: AbortSignal): Promise<Result<M>> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const id = ++this.lastId;
      const cancel = () => {
        this.waiting.delete(id);
        this.send({ jsonrpc: '2.0', method: '$/cancelRequest', params: { id } });
        reject(new Error('Cancelled'));
      };
      signal?.addEventListener('abort', cancel, { once: true });
      this.waiting.set(id, ({ result, error }) => {
        signal?.removeEventListener('abort', cancel);
        this.waiting.delete(id);
        if (error) reject(new Error(error.message));
        else resolve(result);
      });
      this.send({ jsonrpc: '2.0', id, method, params });
    });
  }

  /** Returns the function that stops listening. */
  on<N extends keyof Incoming>(name: N, handler: (params: Incoming[N]) => void): () => void {
    const listener = (event: Event) => handler((event as CustomEvent<Incoming[N]>).detail);
    this.listeners.addEventListener(name, listener);
    return () => this.listeners.removeEventListener(name, listener);
  }

  receive(message: Message): void {
    if (message.method) this.listeners.dispatchEvent(new CustomEvent(message.method, { detail: message.params }));
    else if (message.id !== undefined) this.waiting.get(message.id)?.(message);
  }

  failAll(reason: string): void {
    for (const answer of [...this.waiting.values()]) answer({ jsonrpc: '2.0', error: { message: reason } });
  }
}
