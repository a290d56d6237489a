"""Which properties hold a method or an agent to each rule."""

from collections.abc import Callable, Collection, Sequence

import attrs

from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.world import Case, Mode
from acebench.conformance.properties import agents, labels, order, replay
from acebench.contracts import Feedback


@attrs.frozen
class Property:
    """A check of one rule. `holds` raises a `Violation` if the plugin breaks it in a case.

    - `compares`: it compares two plays, so it is skipped if the plugin does not repeat itself.
    - `every_pairing`: it is tried in every pairing of mode and level, not just in each once.
    - `long_stream`: it is also tried on more samples, for work that is done only now and then.
    - `for_stateful`: false if it needs a state, or a process that cells share.
    - `walled`: a plugin in a process of its own cannot gain by breaking it. One fixed case
      then shows that the wall stands, and a search would add nothing.
    - `for_streams`: it is needless before a run whose samples have no periods.
    """

    rule: str
    holds: Callable[[PluginUnderCheck, Case], None]
    compares: bool = True
    every_pairing: bool = False
    long_stream: bool = False
    for_stateful: bool = True
    walled: bool = False
    for_streams: bool = False
    modes: Collection[Mode] = ("online", "offline", "warm-up")
    levels: Sequence[Feedback] = ("label", "none", "verdict")  # the likeliest to show a fault first


_WITHHELD: tuple[Feedback, ...] = ("none", "verdict")
_NO_FEEDBACK_CARRIED = Property(
    "LABEL-2", labels.no_feedback_carried, levels=_WITHHELD, for_stateful=False, walled=True
)

REPEATS = Property("REPLAY-1", replay.repeats, every_pairing=True, long_stream=True)
REPEATS_BESIDE_ANOTHER_CELL = Property(
    "REPLAY-1", replay.repeats_beside_another_cell, for_stateful=False, walled=True
)
FROZEN_IN_ANY_ORDER = Property(
    "FREEZE-1", order.frozen_in_any_order, modes=["offline"], levels=("none", "label", "verdict")
)

PROPERTIES = {
    "method": (
        Property("ORDER-1", order.predicts_first, compares=False, walled=True),
        Property("ORDER-2", order.keeps_the_order, walled=True),
        Property("ORDER-2", order.periods_unseen, walled=True, for_streams=True, modes=["online"]),
        Property("ORDER-3", order.no_look_ahead, long_stream=True, walled=True),
        Property(
            "FREEZE-1",
            order.recall_changes_nothing,
            compares=False,
            modes=["online"],
            for_stateful=False,
        ),
        FROZEN_IN_ANY_ORDER,
        Property("FREEZE-1", order.retests_unlearned, for_streams=True, modes=["online"]),
        Property("FREEZE-1", order.scored_split_unseen, modes=["offline"], walled=True),
        Property("MODEL-1", replay.runs, compares=False),
        Property("AGENT-1", agents.gives_context_only, compares=False, walled=True),
        Property("LABEL-1", labels.own_label_unseen, long_stream=True, walled=True),
        Property(
            "LABEL-2",
            labels.no_label_carried,
            compares=False,
            levels=_WITHHELD,
            for_stateful=False,
            walled=True,
        ),
        Property(
            "LABEL-2",
            labels.withheld_labels_unseen,
            every_pairing=True,
            long_stream=True,
            walled=True,
            levels=_WITHHELD,
        ),
        _NO_FEEDBACK_CARRIED,
        Property("SCORE-1", agents.is_scored_fairly, compares=False, walled=True),
        Property("COST-1", replay.runs, compares=False),
        Property(
            "REPLAY-1", replay.can_be_loaded, compares=False, modes=["online"], for_stateful=False
        ),
    ),
    "agent": (
        Property("AGENT-1", agents.shows_the_context, compares=False, levels=["none"]),
        Property("AGENT-1", agents.forgets, compares=False, levels=["none"]),
        Property("AGENT-1", agents.solves_in_any_order, levels=["none"]),
        Property("LABEL-1", labels.own_label_unseen, walled=True, levels=["none"]),
        Property("COST-1", replay.runs, compares=False, levels=["none"]),
    ),
}

# Most faults but a leaked label would show in these too, misleadingly, so they come after the rest.
STATE_PROPERTIES = (
    Property("REPLAY-1", replay.survives_a_failed_call, long_stream=True, for_stateful=False),
    Property("REPLAY-1", replay.survives_saving, modes=["online", "offline"], for_stateful=False),
)

# These are tried once more on one case as demanding as the run: see `Conditions`.
UNDER_RUN_CONDITIONS = (
    REPEATS,
    Property("REPLAY-1", replay.window_in_any_order),
    _NO_FEEDBACK_CARRIED,
)
