import copy
import dataclasses
import os
import ssl
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any, Self
from urllib.parse import urlsplit

import httpx

from . import _tools
from ._backoff import Backoff, persist
from ._errors import UNAVAILABLE, RemitError
from ._json import Json, present
from ._models import Approval, Artifact, Event, HeldCall, Run, TaskStatus, Tool
from ._token import Token
from ._transport import MAX_RETRY_SECS, Transport, segment


def setting(name: str) -> str:
    return os.environ.get(name, "").strip()


class Client:
    """A connection to a gateway, and a token.

    What is not given comes from REMIT_URL, REMIT_TOKEN or REMIT_TOKEN_FILE,
    REMIT_CA_FILE and REMIT_NAMESPACE. A token file is read for each request.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        token_file: str | os.PathLike[str] | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        namespace: str | None = None,
    ) -> None:
        url = (url or setting("REMIT_URL") or "http://127.0.0.1:8080").strip()
        parts = urlsplit(url)
        extra = parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme not in ("http", "https") or not parts.hostname or extra:
            raise ValueError("the gateway's URL must look like http://127.0.0.1:8080")
        if token is None and token_file is None:
            token = setting("REMIT_TOKEN")
            token_file = None if token else setting("REMIT_TOKEN_FILE")
        if not (token and token.strip() or token_file):
            raise ValueError("there is no token: set REMIT_TOKEN or REMIT_TOKEN_FILE")
        ca_file = setting("REMIT_CA_FILE") if ca_file is None else ca_file
        if ca_file and parts.scheme != "https":
            raise ValueError("a CA file needs a URL that starts with https://")
        namespace = setting("REMIT_NAMESPACE") if namespace is None else namespace
        if not (namespace.isascii() and namespace.isprintable()):
            raise ValueError("the namespace must be printable ASCII")
        source = Token(token or "", token_file or "")
        try:
            roots = ssl.create_default_context(cafile=ca_file or None)
        except OSError as error:
            raise ValueError(f"read the CA file {ca_file}: {error}") from None
        # It follows no redirect, which could send the token to another host.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        http = httpx.AsyncClient(verify=roots, limits=limits)
        headers = {"Remit-Namespace": namespace} if namespace else {}
        self._transport = Transport(http, url.rstrip("/"), source, headers)

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Releases the connections, which clients made by with_token share."""
        await self._transport.http.aclose()

    @property
    def url(self) -> str:
        return self._transport.url

    def with_token(self, token: str, *, traceparent: str = "") -> Self:
        """Gives a client that acts under another token, on the same connections."""
        headers = dict(self._transport.headers)
        if traceparent:
            headers["traceparent"] = traceparent
        other = copy.copy(self)
        other._transport = dataclasses.replace(
            self._transport, token=Token(token), headers=headers
        )
        return other

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, Any] | None = None,
    ) -> Json:
        """Calls any route of the REST API that answers with JSON."""
        return await self._transport.request(method, path, body, query)

    async def submit(
        self,
        flow: str | Mapping[str, object] | None = None,
        input: Json = None,
        *,
        task: Mapping[str, object] | None = None,
        version: int | None = None,
        idempotency_key: str | None = None,
    ) -> Run:
        """Starts a run of a stored flow, a FlowSpec or one task.

        If the outcome is unknown, it repeats the request under the same idempotency
        key for up to a minute. The error after that has the key in its metadata.
        """
        key = idempotency_key or f"key_{uuid.uuid4().hex}"
        body = present(task=task, input=input, version=version, idempotency_key=key)
        body |= present(flow=flow) if isinstance(flow, str) else present(spec=flow)
        first: RemitError | None = None
        pause, give_up = Backoff(), 0.0
        while True:
            try:
                return Run.read(await self.request("POST", "/task/run", body))
            except RemitError as error:
                unused = not (idempotency_key or first)
                if unused and error.reason == "ARCHIVE_UNAVAILABLE":
                    # The gateway knows that a key of its own making is new.
                    del body["idempotency_key"]
                    return Run.read(await self.request("POST", "/task/run", body))
                unknown = "run_id" in error.metadata or error.sent and not error.reason
                if error.code != UNAVAILABLE or not (first or unknown):
                    raise
                if first is None:
                    first, give_up = error, time.monotonic() + MAX_RETRY_SECS
            if time.monotonic() > give_up:
                first.metadata["idempotency_key"] = key
                raise first
            await pause.wait()

    async def get_run(self, run_id: str) -> Run:
        return Run.read(await self.request("GET", f"/runs/{segment(run_id)}"))

    async def wait(self, run_id: str) -> Run:
        """Waits for a run to end, in whichever state, across the gateway's restarts."""
        path = f"/runs/{segment(run_id)}?wait=true"
        while True:
            run = Run.read(await persist(lambda: self.request("GET", path)))
            if run.state != "running":
                return run

    async def cancel(self, run_id: str, reason: str = "") -> Run:
        path = f"/runs/{segment(run_id)}/cancel"
        return Run.read(await self.request("POST", path, {"reason": reason}))

    async def artifact(self, task_id: str) -> Artifact:
        path = f"/task/{segment(task_id)}/artifact"
        return Artifact.read(await self.request("GET", path))

    async def events(self, id: str, cursor: str = "") -> AsyncGenerator[Event, None]:
        """Yields a run's or a task's events after a cursor, each once, to the last."""
        path, pause = f"/task/{segment(id)}/stream", Backoff()
        while True:
            used = self._transport.token.get()
            stream = self._transport.stream(path, present(cursor=cursor or None))
            try:
                async with aclosing(stream):
                    async for _, data in stream:
                        pause.reset()
                        event = Event.read(data)
                        cursor = event.cursor
                        yield event
                return
            except RemitError as error:
                if not error.temporary and not self._transport.replaced(used, error):
                    raise
            await pause.wait()

    async def approvals(self) -> list[Approval]:
        """Lists the artifacts that wait for the caller's verdict."""
        return [Approval.read(a) for a in await self._list("/approvals", "approvals")]

    async def verify(
        self, approval: Approval, *, passed: bool, reason: str = ""
    ) -> TaskStatus:
        """Gives a verdict, which counts only for the artifact that was listed."""
        body = {
            "digest": approval.digest,
            "attempt": approval.attempt,
            "stage": approval.stage,
            "passed": passed,
            "reason": reason,
        }
        path = f"/task/{segment(approval.task_id)}/verify"
        return TaskStatus.read(await self.request("POST", path, body))

    async def held_calls(self) -> list[HeldCall]:
        """Lists the tool calls that wait for the caller's decision."""
        return [HeldCall.read(c) for c in await self._list("/approvals/calls", "calls")]

    async def decide(
        self, call: HeldCall, *, approved: bool, reason: str = ""
    ) -> HeldCall:
        """Decides a held call, for the arguments that were listed."""
        body = {"digest": call.digest, "approved": approved, "reason": reason}
        path = f"/approvals/calls/{segment(call.id)}/decide"
        return HeldCall.read(await self.request("POST", path, body))

    async def tools(self) -> list[Tool]:
        return [Tool.read(tool) for tool in await self._list("/tools", "tools")]

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, object] | None = None,
        *,
        wait_secs: float | None = None,
        on_held: Callable[[str], object] | None = None,
    ) -> Json:
        """Calls a tool at most once, and gives structuredContent or {"text": ...}.

        A held call waits for its decision, or gives APPROVAL_PENDING after wait_secs.
        on_held is given the hold's id. The tool's own failure is a ToolError.
        """
        result = await _tools.call(self._transport, name, arguments, wait_secs, on_held)
        return _tools.read(name, result)

    async def _list(self, path: str, member: str) -> list[Json]:
        items: list[Json] = []
        query: dict[str, str] = {}
        while True:
            page = await self.request("GET", path, query=query)
            items += page.get(member, [])
            if not page.get("next_page_token"):
                return items
            query = {"page_token": page["next_page_token"]}
