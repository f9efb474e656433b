"""Sharing the cases of a heavy test between `make test` and `make test-slow`."""

import pytest

# These tests drive whole loads, so a case costs from 0.2 to 3 seconds. `make test` runs one case of each.
ONE_CASE_EACH = (
    "tests/cli/test_spec.py",
    "tests/columns/test_fast_paths.py",
    "tests/console/",
    "tests/deadlines/",
    "tests/doctor/",
    "tests/inference/test_histories.py",
    "tests/metrics/",
    "tests/pipeline/test_days.py",
    "tests/pipeline/test_guards.py",
    "tests/released/",
    "tests/replay/",
    "tests/serverless/",
    "tests/sources/",
)
# These go further into what other files of their folders test, and `make test` runs none of them.
NO_CASE = (
    "tests/console/test_figures.py",
    "tests/metrics/test_other_writers.py",
    "tests/pipeline/test_against_model.py",
    "tests/reading/test_properties.py",
    "tests/released/test_migrated_logs.py",
    "tests/replay/test_change_feeds.py",
    "tests/replay/test_narrow_undo.py",
    "tests/replay/test_reload_history.py",
)


def mark_long_cases_slow(items):
    """Leave to `make test-slow` the cases that the two lists above keep out of `make test`."""
    has_quick_case = set()
    for item in items:
        if any(item.get_closest_marker(tier) for tier in ("slow", "cloud", "services")):
            continue
        test = item.nodeid.partition("[")[0]
        if test.startswith(NO_CASE) or (test.startswith(ONE_CASE_EACH) and test in has_quick_case):
            item.add_marker(pytest.mark.slow)
        has_quick_case.add(test)


def slow_except(cases, *quick):
    """Parameters that are all marked `slow`, but for those named."""
    cases = list(cases)
    assert all(case in cases for case in quick)
    return [
        pytest.param(*(case if isinstance(case, tuple) else [case]), marks=() if case in quick else pytest.mark.slow)
        for case in cases
    ]
