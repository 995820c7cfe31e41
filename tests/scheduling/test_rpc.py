"""Two peers on a socket pair, in one event loop."""

import asyncio
import socket
from types import SimpleNamespace

import numpy as np
import pytest

from async_support import wait_until_async
from avowal.errors import NotReadyError, TooLargeError
from avowal.scheduling.rpc import BUFFER_BYTES, Peer

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def connection():
    """Both peers serve `handlers`, which a test extends. The handler `hang` appends its progress to `events`."""
    events = []

    async def hang():
        events.append("started")
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            events.append("cancelled")
            raise

    handlers = {"echo": lambda value: value, "hang": hang}
    caller, callee = [await Peer.connect(end) for end in socket.socketpair()]
    receivers = [asyncio.create_task(peer.serve(handlers)) for peer in (caller, callee)]
    yield SimpleNamespace(caller=caller, callee=callee, handlers=handlers, events=events, receivers=receivers)
    for receiver in receivers:
        receiver.cancel()
    await asyncio.wait(receivers)


async def test_either_peer_can_call_the_other(connection):
    assert await asyncio.gather(connection.caller.call("echo", 1), connection.callee.call("echo", 2)) == [1, 2]


async def test_message_larger_than_the_buffer_arrives_intact(connection):
    array = np.arange(BUFFER_BYTES, dtype=np.int32)
    np.testing.assert_array_equal(await connection.caller.call("echo", array), array)


async def test_replies_out_of_order_reach_their_callers(connection):
    release_event = asyncio.Event()

    async def echo_after_release(value):
        await release_event.wait()
        return value

    connection.handlers["delayed_echo"] = echo_after_release
    delayed_call = asyncio.create_task(connection.caller.call("delayed_echo", "first"))
    await asyncio.sleep(0)
    assert await connection.caller.call("echo", "second") == "second"
    assert not delayed_call.done()
    release_event.set()
    assert await delayed_call == "first"


async def test_notifications_and_calls_start_in_the_order_sent(connection):
    values = []
    connection.handlers["append"] = values.append
    for value in range(20):
        connection.caller.notify("append", value)
    await connection.caller.call("append", 20)
    assert values == list(range(21))


async def test_avowal_error_keeps_its_type_code_and_detail(connection):
    def raise_error():
        raise TooLargeError("audio_too_long", "Split the audio.")

    connection.handlers["fail"] = raise_error
    with pytest.raises(TooLargeError) as error:
        await connection.caller.call("fail")
    assert (error.value.code, error.value.detail) == ("audio_too_long", "Split the audio.")


async def test_other_error_loses_its_message_and_keeps_the_connection(connection):
    connection.handlers["parse"] = int
    with pytest.raises(RuntimeError, match=r"^ValueError$"):
        await connection.caller.call("parse", "a private transcript")
    assert await connection.caller.call("parse", "7") == 7


async def test_cancelling_a_call_cancels_its_handler(connection):
    call = asyncio.create_task(connection.caller.call("hang"))
    await wait_until_async(lambda: connection.events == ["started"])
    call.cancel()
    await wait_until_async(lambda: connection.events == ["started", "cancelled"])
    assert call.cancelled()
    assert await connection.caller.call("echo", 1) == 1


async def test_disconnect_fails_pending_and_later_calls_and_cancels_handlers(connection):
    pending_call = asyncio.create_task(connection.caller.call("hang"))
    await wait_until_async(lambda: connection.events)
    caller_receiver, callee_receiver = connection.receivers
    callee_receiver.cancel()
    for call in (pending_call, connection.caller.call("echo", 1)):
        with pytest.raises(NotReadyError) as error:
            await asyncio.wait_for(call, 20)
        assert error.value.code == "worker_dead"
    assert await caller_receiver is None
    assert connection.events == ["started", "cancelled"]
