// What the prelude's modules share. The Rust side is `worker/host.rs`, `wire.rs` and `session.rs`.

interface Host {
  send(head: string, body: string | Uint8Array): void;
  print(stream: "stdout" | "stderr", text: string): void;
  decode(body: Uint8Array, contentType: string): string;
  load(name: string): (core: Core) => Record<string, unknown>;
}

/** What `main.js` hands the modules that it loads. */
interface Core {
  host: Host;
  call(kind: "http" | "state", request: object, body?: string | Uint8Array): Promise<Answer>;
  /** Ends the script as if it had thrown this. */
  fail(error: unknown): void;
  /** The globals that a module gives. */
  part(name: string): Record<string, unknown>;
  /** Runs a timer that is due. Gives the milliseconds until the next, or null if none is set. */
  runTimer(): number | null;
}

interface Input {
  payload: object;
  variables: object;
  slot: string;
  previous: object | null;
  /** Each value as JSON. */
  steps: Record<string, string>;
  secrets: Record<string, string>;
  attempt: object;
}

interface Reply {
  id: number;
  value: unknown;
  error: string | null;
}

interface Answer {
  value: unknown;
  body: Uint8Array;
}

interface HttpHead {
  label: string;
  status: number;
  statusText: string;
  headers: Record<string, string>;
  url: string;
  redirected: boolean;
}

type Pairs = Iterable<[string, unknown]> | Record<string, unknown>;

interface FetchOptions {
  method?: string;
  headers?: Pairs;
  body?: unknown;
  timeout?: number | string;
  redirect?: string;
  signal?: unknown;
}

/** Sends a request. Any status is an answer. */
type Exchange = (url: unknown, options: FetchOptions) => Promise<{ head: HttpHead; body: Uint8Array }>;

type FetchPart = { exchange: Exchange; Headers: new (list?: Pairs) => Map<string, string> };

declare const performance: { now(): number };
