// The shapes of the API's JSON, and of what the console's modules pass each other. Only the type checker reads this.

declare const uPlot: any;

type Child = Node | string | false | null | undefined | Child[];

interface Session { logins: boolean; loginNeeded: boolean; user: string; admin: boolean; token?: string }
interface Endpoint { protocol: string; address: string; url: string }
interface About {
  store: "embedded" | "memory" | "vitess";
  periodic: boolean;
  ring: boolean;
  advisor: boolean;
  shards: number;
  languages: string[];
  endpoints: Endpoint[];
  peers: Record<string, string>[];
}

/** What a page is given. Its signal ends when the page is left. */
interface View { main: HTMLElement; params: URLSearchParams; signal: AbortSignal; session: Session; server: About }
/** A page may return a function that takes a change of its address in place of a new rendering. */
type Render = (view: View) => Promise<void | ((params: URLSearchParams) => void)>;

interface Query { language: string; text: string; database?: string; explain?: boolean; seconds?: number }
interface Cell { name?: string; kind: "null" | "text" | "number" | "bytes" | "literal"; text: string; length?: number }
interface Column { name: string; type?: string }
interface Result {
  statement?: string;
  columns?: Column[];
  documents?: boolean;
  rows: Cell[][];
  cut?: boolean;
  message?: string;
  warnings?: string[];
  detail?: string;
  error?: string;
  seconds: number;
}
interface Page { results: Result[]; database?: string; next?: string }

interface Database { name: string; model: string }
interface Table {
  model: string;
  columns: { name: string; type: string; role?: string }[];
  indexes: { name: string; kind: string; columns: string[]; unique: boolean }[];
  keepSeconds?: number;
  target?: string;
}

interface Traffic {
  requestsPerSecond: number;
  errorsPerSecond: number;
  p50Seconds: number | null;
  p95Seconds: number | null;
  p99Seconds: number | null;
  connections: number;
}
interface Sample {
  time: number;
  protocols: Record<string, Traffic>;
  connections: number;
  memory: { heapBytes: number; processBytes: number };
  disk: { usedBytes: number; freeBytes: number | null; readBytesPerSecond: number; writtenBytesPerSecond: number } | null;
  cache: { budgetBytes: number; blockBytes: number; hotBytes: number; blockHitRate: number | null; hotHitRate: number | null } | null;
}
interface Stats { startedAt: number; intervalSeconds: number; protocols: string[]; samples: Sample[] }
interface SlowQuery { id: number; time: number; seconds: number; protocol: string; target: string; user: string; failed: boolean; shape: string }

interface Finding { rule: string; target: string; severity: "info" | "warning" | "critical"; evidence: string; fix: string; language?: string }
interface HotKey { target: string; key: string; kind: string; requests: number; share: number }
interface Sizes {
  target: string;
  unit: string;
  complete: boolean;
  keys: number;
  bytes: number;
  histogram: { from: number; below: number; keys: number }[];
  largest: { key: string; bytes: number; items: number }[];
}

interface Member {
  name: string;
  site: string;
  state: string;
  up: boolean;
  share: number;
  work?: { keys: number; hints: number; scanning: boolean; filled: number };
}
interface Ring { node: string; partitions: number; settled: boolean; members: Member[] }
interface User { name: string; grants: string[] }
interface Backup { time: number; seconds: number; client: string; user: string; bytes: number; sentBytes: number; running: boolean; error?: string }
