"""Virtual time in words."""

from talon_simulator.clock import DAY, HOUR, MINUTE


def clock_text(seconds: float) -> str:
    days, rest = divmod(int(seconds), int(DAY))
    return f"{f'day {days} ' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def span_text(seconds: float) -> str:
    for unit, size, from_s in (("days", DAY, 2 * DAY), ("h", HOUR, HOUR), ("min", MINUTE, MINUTE)):
        if seconds >= from_s:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds:.2g} s"
