"""`Avowal.close()`, and use after a fork."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from avowal import Avowal, AvowalError
from fakes import get_model, intercept_preprocess
from servers import wait_until
from support import SAMPLE, SAMPLE_TRANSCRIPT, encode_srt

CAPTIONS = encode_srt((0, 1.5, "I doubt it."), (1.5, 3, "I know it."))
CALLS = {
    "belief": lambda api: api.belief(SAMPLE, SAMPLE_TRANSCRIPT),
    "text": lambda api: api.belief(transcript=SAMPLE_TRANSCRIPT),
    "recognition": lambda api: api.belief(SAMPLE),
    "sincerity": lambda api: api.sincerity(SAMPLE),
    "analyze": lambda api: list(api.analyze(SAMPLE, CAPTIONS)),
}


def get_error_code(call, api):
    try:
        call(api)
    except AvowalError as error:
        return error.code
    return None


def get_avowal_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("avowal-")}


@pytest.mark.parametrize("stage", ["preprocess", "model"])
@pytest.mark.parametrize("name", CALLS)
def test_close_ends_pending_calls_while_a_worker_is_blocked(fake_models, blocker, name, stage):
    task = {"recognition": "asr", "sincerity": "sincerity"}.get(name, "belief")
    model = get_model(fake_models, task)
    if stage == "model":
        model.on_batch = blocker
    else:
        intercept_preprocess(fake_models, task, blocker)
    api = Avowal(threads=1)
    with ThreadPoolExecutor(5) as pool:
        try:
            futures = [pool.submit(get_error_code, CALLS[name], api) for _ in range(4)]
            wait_until(lambda: blocker.calls, 20)
            close_future = pool.submit(api.close)
            assert [future.result(20) for future in futures] == ["closed"] * 4
        finally:
            blocker.release()
        close_future.result(20)


def test_call_after_close_gives_closed(fake_models):
    with Avowal(threads=1) as api:
        assert [get_error_code(call, api) for call in CALLS.values()] == [None] * len(CALLS)
        utterances = api.analyze(SAMPLE, CAPTIONS)
        next(utterances)
    api.close()
    assert [get_error_code(call, api) for call in CALLS.values()] == ["closed"] * len(CALLS)
    assert get_error_code(next, utterances) == "closed"


def test_close_stops_every_thread_including_the_recognizers(registry):
    earlier_threads = get_avowal_threads()
    with Avowal(device="cpu", threads=2) as api:
        assert [get_error_code(call, api) for call in CALLS.values()] == [None] * len(CALLS)
        names = {thread.name.partition("_")[0] for thread in get_avowal_threads() - earlier_threads}
        assert names >= {f"avowal-{name}" for name in ("engine", "clips", "encode", "belief", "sincerity", "asr")}
    assert get_avowal_threads() - earlier_threads == set()


@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
def test_call_after_fork_gives_forked_and_the_parent_still_works(fake_models):
    with Avowal(threads=1) as api:
        expected = api.sincerity(SAMPLE)
        if not (child_pid := os.fork()):
            exit_code = 1
            try:
                # If a call hangs, SIGALRM terminates the child.
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                codes = {get_error_code(call, api) for call in CALLS.values()}
                api.close()
                exit_code = 0 if codes == {"forked"} else 2
            finally:
                os._exit(exit_code)
        assert os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]) == 0
        assert api.sincerity(SAMPLE) == expected
