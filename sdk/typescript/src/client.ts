import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";

import { Agent as Pool } from "undici";

import { Code, RemitError } from "./errors.js";
import { fitsHeader, Token } from "./token.js";
import * as tools from "./tools.js";
import { MAX_RETRY_SECS, segment, Transport } from "./transport.js";
import type { Approval, Artifact, HeldCall, Run, RunEvent, Spec, TaskStatus, Tool, Verdict } from "./types.js";
import { Backoff, now, persist } from "./waiting.js";

/** What is not given comes from REMIT_URL, REMIT_TOKEN or REMIT_TOKEN_FILE, REMIT_CA_FILE and REMIT_NAMESPACE. */
export interface ClientOptions {
  url?: string;
  token?: string;
  /** Is read for each request, so that a rotated token needs no restart. */
  tokenFile?: string;
  /** The CAs to trust, as PEM, in place of Node's. */
  caFile?: string;
  namespace?: string;
}

export interface RequestOptions {
  signal?: AbortSignal;
}

/** A stored flow, a FlowSpec or one task, with its input. */
export type Submission = ({ flow: string; version?: number } | { spec: Spec } | { task: Spec }) & { input?: unknown; idempotency_key?: string };

/** @internal */
export const setting = (name: string): string => process.env[name]?.trim() ?? "";

function connect(options: ClientOptions): Transport {
  const { caFile = setting("REMIT_CA_FILE"), namespace = setting("REMIT_NAMESPACE") } = options;
  const given = options.url?.trim() || setting("REMIT_URL") || "http://127.0.0.1:8080";
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw new TypeError("the gateway's URL must look like http://127.0.0.1:8080");
  }
  let { token, tokenFile } = options;
  if (token === undefined && tokenFile === undefined) {
    token = setting("REMIT_TOKEN");
    tokenFile = token ? "" : setting("REMIT_TOKEN_FILE");
  }
  if (!token?.trim() && !tokenFile) throw new TypeError("there is no token: set REMIT_TOKEN or REMIT_TOKEN_FILE");
  if (caFile && url.protocol !== "https:") throw new TypeError("a CA file needs a URL that starts with https://");
  if (!fitsHeader(namespace)) throw new TypeError("the namespace must be printable ASCII");
  const ca = caFile ? readFileSync(caFile, "utf8").trim() : undefined;
  if (ca?.includes("-----BEGIN CERTIFICATE-----") === false) throw new TypeError(`the CA file ${caFile} holds no PEM certificate`);
  // A tool takes as long as it is allowed. A quiet stream has a comment every 15 seconds, so a longer silence is a dead peer.
  const pool = new Pool({ connect: { ca, timeout: 20_000 }, headersTimeout: 0, bodyTimeout: 60_000 });
  return new Transport(pool, url.href.replace(/\/+$/, ""), new Token(token ?? "", tokenFile), namespace ? { "remit-namespace": namespace } : {});
}

/** A connection to a gateway, and a token. */
export class Client {
  readonly #transport: Transport;

  constructor(options: ClientOptions = {}) {
    this.#transport = options instanceof Transport ? options : connect(options);
  }

  /** @internal */
  get transport(): Transport {
    return this.#transport;
  }

  get url(): string {
    return this.#transport.url;
  }

  /** Releases the connections, which clients made by withToken share. */
  close(): Promise<void> {
    return this.#transport.dispatcher.destroy();
  }

  /** Gives a client that acts under another token, on the same connections. */
  withToken(token: string, traceparent?: string): Client {
    const { dispatcher, url, headers } = this.#transport;
    const transport: object = new Transport(dispatcher, url, new Token(token), traceparent ? { ...headers, traceparent } : headers);
    return new Client(transport);
  }

  /** Calls any route of the REST API that answers with JSON. */
  request<T = unknown>(method: string, path: string, body?: unknown, options: RequestOptions = {}): Promise<T> {
    return this.#transport.request(method, path, body, options.signal);
  }

  /**
   * Starts a run. If the outcome is unknown, it repeats the request under the same idempotency key for up to a
   * minute. The error after that has the key in its metadata.
   */
  async submit(submission: Submission, options: RequestOptions = {}): Promise<Run> {
    const body = { ...submission, idempotency_key: submission.idempotency_key || `key_${randomUUID()}` };
    let first: RemitError | undefined;
    for (let pause = new Backoff(), giveUp = Infinity; ; await pause.wait(options.signal)) {
      try {
        return await this.request<Run>("POST", "/task/run", body, options);
      } catch (error) {
        if (!(error instanceof RemitError) || error.code !== Code.unavailable) throw error;
        if (error.reason === "ARCHIVE_UNAVAILABLE" && !submission.idempotency_key && !first) {
          return this.request<Run>("POST", "/task/run", submission, options); // the gateway knows that a key of its own making is new
        }
        if (!first && !error.metadata.run_id && !(error.sent && !error.reason)) throw error;
        first ??= error;
      }
      giveUp = Math.min(giveUp, now() + MAX_RETRY_SECS);
      if (now() > giveUp) {
        first.metadata.idempotency_key = body.idempotency_key;
        throw first;
      }
    }
  }

  async getRun(runId: string, options?: RequestOptions): Promise<Run> {
    return this.request("GET", `/runs/${segment(runId)}`, undefined, options);
  }

  /** Waits for a run to end, in whichever state, across the gateway's restarts. */
  async wait(runId: string, options: RequestOptions = {}): Promise<Run> {
    for (;;) {
      const run = await persist(() => this.request<Run>("GET", `/runs/${segment(runId)}?wait=true`, undefined, options), options.signal);
      if (run.state !== "running") return run;
    }
  }

  async cancel(runId: string, reason = "", options?: RequestOptions): Promise<Run> {
    return this.request("POST", `/runs/${segment(runId)}/cancel`, { reason }, options);
  }

  async artifact<Output = unknown>(taskId: string, options?: RequestOptions): Promise<Artifact<Output>> {
    return this.request("GET", `/task/${segment(taskId)}/artifact`, undefined, options);
  }

  /** Yields a run's or a task's events after a cursor, each once, to the last. */
  async *events(id: string, { cursor, signal }: RequestOptions & { cursor?: string } = {}): AsyncGenerator<RunEvent, void> {
    for (const pause = new Backoff(); ; await pause.wait(signal)) {
      const used = this.#transport.token.get();
      try {
        for await (const [, data] of this.#transport.stream(`/task/${segment(id)}/stream`, { cursor }, signal)) {
          pause.reset();
          cursor = (data as RunEvent).cursor;
          yield data as RunEvent;
        }
        return;
      } catch (error) {
        if (!(error instanceof RemitError && (error.temporary || this.#transport.replaced(used, error)))) throw error;
      }
    }
  }

  /** Lists the artifacts that wait for the caller's verdict. */
  approvals(options?: RequestOptions): Promise<Approval[]> {
    return this.#list("/approvals", "approvals", options);
  }

  /** Gives a verdict, which counts only for the artifact that was listed. */
  async verify({ task_id, digest, attempt, stage }: Approval, { passed, reason }: Verdict, options?: RequestOptions): Promise<TaskStatus> {
    return this.request("POST", `/task/${segment(task_id)}/verify`, { digest, attempt, stage, passed, reason }, options);
  }

  /** Lists the tool calls that wait for the caller's decision. */
  heldCalls(options?: RequestOptions): Promise<HeldCall[]> {
    return this.#list("/approvals/calls", "calls", options);
  }

  /** Decides a held call, for the arguments that were listed. */
  async decide({ id, digest }: HeldCall, { approved, reason }: { approved: boolean; reason?: string }, options?: RequestOptions): Promise<HeldCall> {
    return this.request("POST", `/approvals/calls/${segment(id)}/decide`, { digest, approved, reason }, options);
  }

  tools(options?: RequestOptions): Promise<Tool[]> {
    return this.#list("/tools", "tools", options);
  }

  /**
   * Calls a tool at most once, and gives its structuredContent, or else {text}. A held call waits for its decision.
   * The tool's own failure is a ToolError.
   */
  async callTool<Result = unknown>(name: string, args: object = {}, options: tools.CallOptions = {}): Promise<Result> {
    return tools.read(name, await tools.call(this.#transport, name, args, options)) as Result;
  }

  async #list<T>(path: string, member: string, options: RequestOptions = {}): Promise<T[]> {
    const items: T[] = [];
    let page_token: string | undefined;
    do {
      const page = await this.#transport.request<Record<string, unknown>>("GET", path, undefined, options.signal, { page_token });
      items.push(...((page[member] ?? []) as T[]));
      page_token = page.next_page_token as string | undefined;
    } while (page_token);
    return items;
  }
}
