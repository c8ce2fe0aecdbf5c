// What the console reads of the API's replies, which leave out whatever is unset.

/**
 * @typedef {{name: string, where?: string, max_calls?: number, max_total?: {sum: string, limit: number},
 *   approval?: {when?: string, approvers: string[], quorum?: number, independent?: boolean, timeout_secs?: number}}} ToolRule
 */
/** @typedef {{name: string, publish?: boolean, subscribe?: boolean}} ChannelRule */
/** @typedef {{actions?: string[], capabilities?: string[], flows?: string[], runs?: string[], tools?: ToolRule[], channels?: ChannelRule[]}} Scope */
/** @typedef {{name: string, source_kind: string, source?: string, call_id?: string, path?: string[]}} Label */
/** @typedef {{name: string, kind: string, namespace?: string, namespaces?: string[], grant_id: string, scope?: Scope, methods?: string[]}} Identity */
/**
 * @typedef {{id: string, parent_id?: string, kind: string, holder: string, namespace?: string, scope?: Scope,
 *   expires_at?: string, task_id?: string, winner_id?: string, flow?: string, labels?: string[], methods?: string[],
 *   registered_by?: string, created_at?: string}} Grant
 */
/**
 * @typedef {{task_id: string, name: string, state: string, attempt?: number, agent?: string, parent_id?: string,
 *   depends_on?: string[], digest?: string, reason?: string, deadline?: string, waiting_for?: string, label_origins?: Label[],
 *   kept?: {run_id: string, verified_by?: string[]}, history?: History}} Task
 */
/** @typedef {{by: string, passed?: boolean, reason?: string, stage?: number, time: string, own?: boolean}} Verdict */
/** @typedef {{task_id: string, attempt?: number, agent?: string, cause?: string, reason?: string, time: string}} Failure */
/** @typedef {{attempt: number, agent?: string, digest?: string, verdicts?: Verdict[], failure?: Failure}} Attempt */
/** @typedef {{stage: number, stages: number, quorum: number, passed_by?: string[], waiting_for?: string[], if_rejected: string, can_judge?: boolean}} OpenStage */
/**
 * @typedef {{attempts?: Attempt[], first_failure?: Failure, open_stage?: OpenStage, run_state: string, cancelled_by?: string, cancel_reason?: string,
 *   allowances?: import("./calls.js").Allowance[]}} History
 */
/**
 * @typedef {{run_id: string, state: string, flow?: string, version?: number, namespace?: string, submitter: string, started_at: string,
 *   ended_at?: string, reason?: string, retry_of?: string, tasks?: Task[], methods?: string[]}} Run
 */
/** @typedef {{agent: string, cost?: number, duration_secs?: number, confidence?: number, score?: number}} Bid */
/**
 * @typedef {{type: string, time: string, cursor: string, actor: string, grant_id: string, task_id?: string, task?: string,
 *   attempt?: number, agent?: string, required_capabilities?: string[], tool?: string, tools?: string[], call_id?: string,
 *   outcome?: string, digest?: string, policy?: string, validators?: string[], cause?: string, reason?: string,
 *   approval_id?: string, approved?: boolean, approval_rules?: string[], message?: string, bids?: Bid[], usage?: {model: string, input_tokens?: number, output_tokens?: number}}} RunEvent
 */
/**
 * @typedef {{task_id: string, digest: string, run_id: string, flow?: string, name: string, attempt: number, stage: number,
 *   namespace?: string, agent?: string, submitter?: string, title?: string, deadline?: string, verification_prompt?: string,
 *   validators?: string[], quorum?: number, passed_by?: string[], since: string, label_origins?: Label[], clears?: string[]}} Approval
 */
/**
 * @typedef {{name: string, capabilities?: string[], connected?: boolean, reputation?: number, passed?: number,
 *   failed?: number, silences?: number, load?: number, namespace?: string}} Agent
 */
/** @typedef {{name: string, description?: string, digest: string, state: string, server?: string, partly_pinned?: boolean, methods?: string[]}} Tool */
/** @typedef {{name: string, version: number, description?: string, digest: string, author: string, stored_at: string, namespace?: string}} Flow */
/** @typedef {{field: string, message: string, suggestion?: string}} Warning */

/**
 * A view is a component, made anew for each page. `query` holds the address's filters, which `setQuery` changes.
 * @typedef {(props: {me: Identity, id: string, query: Record<string, string | undefined>}) => import("./dom.js").Child} View
 */

export {};
