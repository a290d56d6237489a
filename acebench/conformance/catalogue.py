"""Which properties hold a method or an agent to each rule."""

from collections.abc import Callable, Collection, Sequence

import attrs

from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.world import Case, Mode
from acebench.conformance.properties import agents, labels, order, replay
from acebench.contracts import Feedback


@attrs.frozen
class Property:
    """One that `compares` two plays means nothing unless a play repeats.

    A `wide` one is tried in every pairing of mode and level; others, in each of them once.
    A `long` one is also tried on a longer stream, for work that is done only now and then.
    A `stateful` method is spared those that need a state, or a process that cells share.
    """

    rule: str
    holds: Callable[[PluginUnderCheck, Case], None]
    compares: bool = True
    wide: bool = False
    long: bool = False
    stateful: bool = True
    modes: Collection[Mode] = ("online", "offline", "warm-up")
    levels: Sequence[Feedback] = ("label", "none", "verdict")  # the most telling first


_WITHHELD: tuple[Feedback, ...] = ("none", "verdict")
_NO_FEEDBACK_CARRIED = Property(
    "LABEL-2", labels.no_feedback_carried, levels=_WITHHELD, stateful=False
)

REPEATS = Property("REPLAY-1", replay.repeats, wide=True, long=True)
REPEATS_IN_COMPANY = Property("REPLAY-1", replay.repeats_in_company, stateful=False)
FROZEN_IN_ANY_ORDER = Property("FREEZE-1", order.frozen_in_any_order, modes=["offline"])

PROPERTIES = {
    "method": (
        Property("ORDER-1", order.predicts_first, compares=False),
        Property("ORDER-2", order.keeps_the_order),
        Property("ORDER-3", order.no_look_ahead, long=True),
        Property(
            "FREEZE-1",
            order.recall_changes_nothing,
            compares=False,
            modes=["online"],
            stateful=False,
        ),
        FROZEN_IN_ANY_ORDER,
        Property("FREEZE-1", order.scored_split_unseen, modes=["offline"]),
        Property("MODEL-1", replay.runs, compares=False),
        Property("AGENT-1", agents.gives_context_only, compares=False),
        Property("LABEL-1", labels.own_label_unseen, long=True),
        Property(
            "LABEL-2", labels.no_label_carried, compares=False, levels=_WITHHELD, stateful=False
        ),
        Property("LABEL-2", labels.withheld_labels_unseen, wide=True, long=True, levels=_WITHHELD),
        _NO_FEEDBACK_CARRIED,
        Property("SCORE-1", agents.is_scored_fairly, compares=False),
        Property("COST-1", replay.runs, compares=False),
        Property(
            "REPLAY-1", replay.can_be_loaded, compares=False, modes=["online"], stateful=False
        ),
    ),
    "agent": (
        Property("AGENT-1", agents.shows_the_context, compares=False, levels=["none"]),
        Property("AGENT-1", agents.forgets, compares=False, levels=["none"]),
        Property("AGENT-1", agents.forgets_wholly, levels=["none"]),
        Property("LABEL-1", labels.own_label_unseen, levels=["none"]),
        Property("COST-1", replay.runs, compares=False, levels=["none"]),
    ),
}

# Most faults but a leaked label would show in these too, misleadingly, so they come after the rest.
STATE_PROPERTIES = (
    Property("REPLAY-1", replay.survives_a_failed_call, long=True, stateful=False),
    Property("REPLAY-1", replay.survives_saving, modes=["online", "offline"], stateful=False),
)

# These are tried once more on one case as demanding as the run: see `Conditions`.
UNDER_RUN_CONDITIONS = (
    REPEATS,
    Property("REPLAY-1", replay.window_in_any_order),
    _NO_FEEDBACK_CARRIED,
)
