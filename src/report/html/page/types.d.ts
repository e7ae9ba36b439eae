// The JSON data that page_data.rs, timeline.rs, check.rs and explorer.rs generate.

type Severity = "good" | "expected" | "open" | "bad";
type InstanceStatus = "ready" | "starting" | "updating" | "waiting" | "failed" | "leaving";
type Note = [label: string, text: string];

interface Page {
  tone: Severity;
  conclusion: string;
  extent: string;
  skipped: { name: string; reason: string; blocksPass: boolean }[];
  entries: Entry[];
  moreEntries: number;
  statuses: [tone: Severity, label: string][];
  explorer: boolean;
}

/** A model, a changed verdict or a recorded rollout. */
interface Entry {
  name: string;
  about: string;
  tone: Severity;
  summary: string;
  rows: { name: string; claim: string; tone: Severity; verdict: string; run: number | null }[];
  grid: Grid | null;
  listings: [heading: string, text: string][];
  facts: Note[];
  runs: Trace[];
}

interface Grid {
  down: string[];
  across: string;
  headings: string[];
  rows: { labels: string[]; cells: (Cell | null)[] }[];
  legend: string[];
  trimmed: boolean;
}

interface Cell {
  tone: Severity;
  /** `run` indexes `Entry.runs`; null if the trace was omitted to limit the page size. */
  marks: { letter: string; property: string; tone: Severity; run: number | null }[];
  /** The symbol after the letters. */
  rest: string;
}

interface Trace {
  at: string;
  property: string;
  worst: boolean;
  tone: Severity;
  heading: string;
  message: string;
  legend: string;
  diagnosis: string[];
  /** Steps with a higher number repeat forever. */
  loopStart: number | null;
  frames: Frame[];
  faults: [step: number, message: string][];
  facts: Note[];
  footnotes: Note[];
  replay: { file: string; flags: string } | null;
  path: number[] | null;
}

/** The Explorer server's response for a path. */
interface Position {
  run: Trace;
  choices: { actor: string; action: string; idle: boolean; faults: string[] }[];
  /** Number of initial states. */
  starts: number;
}

/** The parameters in the URL fragment. */
interface Link {
  entry?: string;
  at?: string;
  property?: string;
  worst?: string;
  step?: string;
  path?: string;
}

interface Frame {
  /** 0 for the initial state. The middle of a long trace is omitted. */
  step: number;
  time: string;
  actor: string;
  action: string;
  changed: Column[];
  gone: string[];
  gauges: BoundedMetric[];
}

interface Column {
  name: string;
  seen: string;
  /** The available count in the object's status. */
  available?: number;
  groups: InstanceGroup[];
}

interface InstanceGroup {
  mark: InstanceStatus;
  phase: string;
  count: number;
  names: string[];
}

interface BoundedMetric {
  property: string;
  name: string;
  value: number;
  bound: number;
  /** The expression that computes `bound`. */
  formula?: string;
}
