"""Calls between the processes of one service, over a socket pair that only they hold."""

import asyncio
import inspect
import logging
import pickle
import socket
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Self

from avowal.errors import AvowalError, NotReadyError

LENGTH_BYTES = 8
BUFFER_BYTES = 2**22

log = logging.getLogger(__name__)


class Peer:
    """One end of a connection. Either end may call the other's `handlers`. Calls start in the order sent."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._call_ids = count(1)
        self._outgoing: dict[int, asyncio.Future[Any]] = {}
        self._incoming: dict[int, asyncio.Task[None]] = {}
        self._is_connected = True

    @classmethod
    async def connect(cls, connection: socket.socket) -> Self:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
        return cls(*await asyncio.open_connection(sock=connection, limit=BUFFER_BYTES))

    async def call(self, method: str, *arguments: object) -> Any:
        """Cancelling the call cancels its handler."""
        if not self._is_connected:
            raise _make_disconnected_error()
        call_id = next(self._call_ids)
        self._outgoing[call_id] = future = asyncio.get_running_loop().create_future()
        try:
            self._send("call", call_id, (method, arguments))
            return await future
        except asyncio.CancelledError:
            self._send("cancel", call_id, None)
            raise
        finally:
            del self._outgoing[call_id]

    def notify(self, method: str, *arguments: object) -> None:
        """A call without a reply."""
        self._send("notify", next(self._call_ids), (method, arguments))

    async def serve(self, handlers: Mapping[str, Callable[..., Any]]) -> None:
        """Receives messages until the other end disconnects."""
        try:
            while True:
                length = int.from_bytes(await self._reader.readexactly(LENGTH_BYTES))
                kind, call_id, payload = pickle.loads(await self._reader.readexactly(length))
                if kind in ("call", "notify"):
                    task = asyncio.create_task(self._handle(kind, call_id, handlers[payload[0]], payload[1]))
                    self._incoming[call_id] = task
                    task.add_done_callback(lambda _, key=call_id: self._incoming.pop(key))  # type: ignore[misc]
                elif kind == "cancel" and call_id in self._incoming:
                    self._incoming[call_id].cancel()
                elif kind != "cancel" and (future := self._outgoing.get(call_id)) and not future.done():
                    (future.set_result if kind == "result" else future.set_exception)(payload)
        except asyncio.IncompleteReadError, ConnectionError:
            pass
        finally:
            self._is_connected = False
            self._writer.close()
            for task in self._incoming.values():
                task.cancel()
            for future in self._outgoing.values():
                if not future.done():
                    future.set_exception(_make_disconnected_error())

    async def _handle(self, kind: str, call_id: int, handler: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            result = handler(*arguments)
            reply = "result", await result if inspect.isawaitable(result) else result
        except AvowalError as error:
            reply = "error", error
        except Exception as error:
            log.exception("A call from another process failed.")
            reply = "error", RuntimeError(type(error).__name__)
        if kind == "call":
            self._send(reply[0], call_id, reply[1])

    def _send(self, kind: str, call_id: int, payload: object) -> None:
        # Admission bounds what can be buffered here.
        if not self._writer.is_closing():
            message = pickle.dumps((kind, call_id, payload), pickle.HIGHEST_PROTOCOL)
            self._writer.writelines([len(message).to_bytes(LENGTH_BYTES), message])


def _make_disconnected_error() -> NotReadyError:
    return NotReadyError("worker_dead", "A process of the service has stopped.")
