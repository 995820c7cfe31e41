"""The names of the columns that hold start and end times."""

_UNITS = ("", "_s", "_sec", "_secs", "_seconds", "_ms", "_msec", "_milliseconds")


def _list_variants(*stems: str) -> tuple[str, ...]:
    return tuple(f"{stem}{time}{unit}" for stem in stems for time in ("", "_time", "time") for unit in _UNITS)


START_COLUMNS = _list_variants("start")
END_COLUMNS = _list_variants("end", "stop")
