"""Run the likeliest failures first. PYTEST_DONT_REWRITE"""

# Every pytest start loads this file, so it imports nothing, not even `typing`, until the API is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from redfirst.api import Cause, Hierarchy, Suite, apfd, apfdc, time_to_first_failure

__all__ = ["Cause", "Hierarchy", "Suite", "apfd", "apfdc", "time_to_first_failure"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'redfirst' has no attribute {name!r}")
    import redfirst.api

    return getattr(redfirst.api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
