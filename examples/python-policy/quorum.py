"""A delivery policy that wakes the parent once enough results are in."""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import delivery, policy


def quorum(settings: str) -> int:
    """Read `[policies.settings.quorum]`. The daemon shows an `Err` to the user."""
    table = json.loads(settings)
    size = table.pop("size", 2)
    if table:
        raise Err(f"there is no setting `{min(table)}`: the only one is `size`")
    if type(size) is not int or size < 1:
        raise Err("`size` must be a whole number from 1 up")
    return size


class Policy(exports.Policy):
    def check(self, settings: str) -> None:
        quorum(settings)


class Delivery(exports.Delivery):
    def deliver(self, cohort: delivery.Cohort, ctx: policy.Context) -> delivery.Verdict:
        have, want = len(cohort.finished), quorum(ctx.settings)
        if cohort.unfinished == 0:
            return delivery.Verdict(delivery.Timing_Wake(), "every task has finished", [])
        reason = f"{have} of {want} results are in"
        if have >= want:
            return delivery.Verdict(delivery.Timing_Wake(), reason, [])
        return delivery.Verdict(delivery.Timing_Wait(600_000), reason, [])

    def on_cancel(self, siblings: delivery.Cohort, ctx: policy.Context) -> delivery.CancelVerdict:
        return delivery.CancelVerdict(False, "the other tasks still report", [])
