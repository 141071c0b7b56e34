// The parts of the HTTP API's answers that pages read. Package node/api says what each means.

type Children = import('preact').ComponentChildren;
type Tone = 'good' | 'warn' | 'bad' | 'calm';
interface Session { role: 'admin' | 'deploy' | 'read' | 'metrics'; local: boolean }
interface Latency { samples: number; p50_ns: number; p90_ns: number; p99_ns: number }
interface Lag { records: number; bytes: number; time_ns: number; stalled?: boolean; unknown?: boolean }
interface HotKey { key: string; share: number }
interface Measured {
  emitted: number; transferred: number; executed: number; acked: number; failed: number; rejected: number; restarts: number;
  execute?: Latency; process?: Latency; complete?: Latency; capacity: number; held_back: number;
}
interface Current {
  emitted: number; executed: number; acked: number; failed: number; rejected: number;
  latency?: Latency; process?: Latency; capacity: number; held_back: number; pending: number; lag?: Lag; watermark?: string; silent?: boolean;
}
interface Point extends Current { time: string }
interface Past { step_ns: number; points: Point[] }
interface WorkerFigures {
  id: number; node: string; tasks: Record<string, number>; executors: number;
  reporting: boolean; pid: number; uptime_ns: number; cpu: number; memory_bytes: number;
}
interface Overview extends Measured {
  name: string; status: string; guarantee: string; submitted: string; tasks: number; now: Current; version?: number; on_trial?: boolean; settling?: boolean;
  bottleneck?: { component: string; reason: string }; workers: WorkerFigures[]; warnings?: string[];
}
interface Figures extends Overview {
  windows: Record<string, Measured>; components: ComponentFigures[];
  commits?: { time: Latency; total: number; roll_backs: number; state_bytes: number };
}
interface Output { stream: string; fields: string[] | null; emitted: number; transferred: number; rate: number }
interface Input {
  from: string; stream: string; grouping: string; fields?: string[]; subscription?: boolean;
  executed: number; failed: number; rejected: number; rate: number;
}
interface Metric { name: string; kind: string; value: number; rate?: number; count?: number; p50?: number; p99?: number }
interface Part extends Measured { now: Current; outputs: Output[] | null; inputs: Input[] | null; metrics?: Metric[]; hot_keys?: HotKey[] }
interface Fault { time: string; message: string; stack?: string; tuple?: string; task: number; worker: number }
interface ComponentFigures extends Part {
  id: string; kind: string; system?: boolean; tasks: number; executors: number; fused_into?: string;
  states: Record<string, number> | null; windows: Record<string, Measured>; last_error?: Fault; last_rejection?: Fault;
}
interface TaskFigures extends Part { task: number; worker: number; node: string; state: string }
interface ComponentDetail extends ComponentFigures { does?: string[]; task_figures: TaskFigures[]; errors: Fault[]; rejections?: Fault[] }
interface Member {
  id: string; address: string; status: string; voter: boolean; leader: boolean; trouble?: string;
  platform: string; labels?: Record<string, string>; workers: number; capacity?: { cpu?: number; memory?: number };
}
interface PastVersion { version: number; time: string; hash: string; outcome: string; rolls_back_to?: number; by?: string; failure?: string }
interface Savepoint { label: string; time: string; version: number; expires?: string; copies: number; unusable?: string }
interface Timeline { versions: PastVersion[] | null; savepoints: Savepoint[] | null }
interface Swapped { drained: boolean; lost_memory?: string[]; warnings?: string[] }
interface DeployPlan { action: string; version: number; inactive?: boolean; changes?: string[]; state?: string[]; by_hand?: string[]; refusal?: string }
interface RewindPlan { to: Savepoint; effects: { component: string; effect: string; duplicates?: boolean }[]; rejected: number; returning?: number; refusal?: string }
interface Rescale { time: string; component: string; from: number; to: number; reason: string; rate: number }
interface StatusComponent { id: string; revised?: number; task_reports: { clock?: { watermark?: string; waits_for?: string } }[] }
interface Status {
  advice?: string; outside_guarantee?: string[]; waiting?: { reason: string }[]; transactions?: { paused?: string };
  components: StatusComponent[]; stored?: { copies: number; wanted_copies: number };
  autoscaling?: { components: { id: string; parallelism: number; left_alone?: string }[]; changes?: Rescale[]; failure?: string };
  workers: { id: number; last_error?: string; log_tail?: string }[];
}
interface Knob {
  key: string; value: string; default: string; set: boolean; type: string; takes: string; choices?: string[]; problem?: string;
}
interface Controls { state_keys: Record<string, string[]> }
interface Tapped { time: string; component: string; task: number; stream: string; tuple: unknown }
interface Hop {
  component: string; task: number; worker: number; depth: number; tuple?: unknown; outcome: string; cause?: string;
  at_ns: number; waited_ns: number; execute_ns: number; settled_ns: number;
}
interface Tree { id: unknown; root: Tapped; outcome: string; took_ns: number; hops: Hop[] | null }
interface Stuck { component: string; task: number; for_ns: number; state: string; tuple?: unknown }
interface Observation { watching?: number; tapped?: Tapped; skipped?: number; tree?: Tree; stuck?: Stuck; warning?: string }
interface LogLine { time?: string; level?: string; worker?: number; text?: string; warning?: string }
interface Rejected extends Tapped { id: string; cause: string; headline?: string }
interface RejectedGroup { id: string; component: string; cause: string; count: number; last: string }
interface RejectedGroups { groups: RejectedGroup[]; total: number; last?: string; warnings?: string[] }
interface RejectedCount { name: string; count: number; last?: string; warning?: string }
interface TupleSelection { ids?: string[]; group?: string; search?: string; until?: string }

/** What each tab of a topology is given. */
interface TabProps { figures: Figures; session: Session }
/** A change to a topology, as the charts show it. */
interface Mark { time: string; kind: string; label: string; text: string }

interface JSON { rawJSON(text: string): unknown }
