import type { Count, Usage } from "./dom.js";

/** What a screen is told of its address. The signal ends when the screen is left. */
export type Screen = { session: string; query: URLSearchParams; signal: AbortSignal };

// The rest are the parts of server/openapi.yaml that the console reads.

type Outcome = { phase: string; reason: string | null; detail?: string; error: { kind: string; message: string } | null; agent?: string };

export type Run = Outcome & { id: string; invalidated?: string };

export type Session = Outcome & {
  session: string; depth: number; run?: string; total_usage?: Usage; principal?: string; status?: string; stranded?: string;
  parent?: string; created?: string; held?: boolean; pending?: Call[]; calls?: Call[]; waiting?: string[];
  scheduled?: { run: string; not_before: string }[];
};

export type Call = {
  id: string; name: string; raw_input: string; proposed?: { raw_input: string }; stage: string; outcome?: string;
  kind?: string; prompt?: string; asked_by?: string; asked?: string; expires?: string; session?: string; blocked?: string;
  state?: string; decided?: string; decided_by?: string; reason?: string;
};

export type Block = {
  type: string; id?: string; name?: string; text?: string; raw_input?: string; outcome?: string; files?: Block[];
  media_type?: string; data?: string; url?: string;
};

export type Turn = { id: string; depth: number; role: string; blocks: Block[]; status?: string; run?: string; at?: string };

export type Total = { key: string; usage: Usage; costs?: Record<string, Count> };

export type Page = { next?: string; unreadable?: string[] };
