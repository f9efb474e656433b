"""Why an application refuses a load."""

from dropload.core.problems import Code


class MetricsCode(Code):
    NO_DETAIL = (
        "no-detail-kept",
        "An input's settings have changed, and with `detail` set to `none` there are no rows to recompute from.",
    )
    NOT_RECOMPUTED = (
        "figures-not-recomputed",
        "Figures must be recomputed before rows go unstored. Run `dropload metrics APP --rebuild`.",
    )
