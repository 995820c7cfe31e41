import asyncio
from types import SimpleNamespace

import pytest

from avowal.errors import NotReadyError
from avowal.scheduling import health


@pytest.mark.parametrize(
    ("healthy_checks", "expected_check_count"),
    [(set(), 4), ({1, 2}, 6), ({4, 8, 12}, 16), (set(range(1, 50)), 53)],
    ids=["never healthy", "fails later", "intermittent", "long healthy"],
)
def test_wait_until_unhealthy_returns_only_after_continuous_failure(monkeypatch, healthy_checks, expected_check_count):
    """The clock advances by 1 s at each check, so a timeout of 3 s expires at the fourth consecutive failure."""
    check_count = 0
    monkeypatch.setattr(health, "CHECK_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(health, "time", SimpleNamespace(monotonic=lambda: check_count))

    async def check_health():
        nonlocal check_count
        check_count += 1
        if check_count not in healthy_checks:
            raise NotReadyError("worker_dead", "A model failed.")

    asyncio.run(asyncio.wait_for(health.wait_until_unhealthy(check_health, timeout=3), 20))
    assert check_count == expected_check_count
