"""The tables of the vote, of a mix's parts, and of the use of files and tools."""

from collections.abc import Sequence

import attrs

from acebench.report.names import method_name
from acebench.report.tables import (
    FEEDBACK,
    METHOD,
    VERDICT,
    Column,
    Table,
    mean_count,
    numbers,
    percent,
    points,
    span,
    worded,
)
from acebench.report.tables.methods import (
    NO_VERDICT,
    Columns,
    method_table,
    named,
    verdict_over_seeds,
)
from acebench.results.equal_cost import AgainstVote
from acebench.results.methods import MethodResult
from acebench.results.mixes import MixedPart, mixed_parts

_PART = Column("part", key=True)


def vote_table(methods: Sequence[MethodResult], title: str = "Each method minus the vote") -> Table:
    compared = {method: result for method in methods if (result := _against_vote(method))}

    def texts(method: MethodResult) -> tuple[str, ...]:
        result = compared[method]
        verdict = verdict_over_seeds(method, result.verdict, result.verdict_cause)
        return (
            f"{result.tokens:,.0f}",
            points(result.difference),
            span(result.difference_interval),
            "the vote spent less" if result.unequal else verdict,
        )

    remarks = dict.fromkeys(_about_vote(result) for result in compared.values())
    columns = (*numbers("tokens", "difference", "95% interval"), VERDICT)
    table = method_table("vote", title, compared, [named(), Columns(columns, texts)])
    return attrs.evolve(table, remarks=tuple(remarks))


def _against_vote(method: MethodResult) -> AgainstVote | None:
    """A single cell's has its own interval and verdict."""
    is_one_cell = len(method.tasks) == len(method.rows) == 1
    return method.rows[0].against_vote if is_one_cell else method.against_vote


def _about_vote(result: AgainstVote) -> str:
    samplings = f"{mean_count(result.samplings)} sampling{'' if result.samplings == 1 else 's'}"
    return (
        f"The vote is the baseline's majority answer over {samplings}. It scored "
        f"{percent(result.vote_score)}, for {result.vote_tokens:,.0f} tokens."
    )


def tools_table(methods: Sequence[MethodResult]) -> Table:
    """Of the methods of one task."""
    used = {method: usage for method in methods if (usage := method.first.tool_use)}
    columns = numbers("offered on", "used on", "files opened", "tool calls", "errors")
    figures = Columns(columns, lambda method: map(mean_count, attrs.astuple(used[method])))
    table = method_table("tools", "Use of files and tools", used, [named(), figures])
    remark = "The first two count scored samples, and the rest count calls, in one seed."
    return attrs.evolve(table, remarks=(remark,))


def parts_table(methods: Sequence[MethodResult]) -> Table:
    """Of the methods of one task."""
    rows = [
        (*_name(method), part.part, f"{part.n:,}", percent(part.score), points(part.gain))
        for method in methods
        for part in method.first.parts
    ]
    columns = (METHOD, FEEDBACK, _PART, *numbers("n", "score", "gain"))
    return Table(name="mix", title="Scores by part of the mix", columns=columns, rows=tuple(rows))


def alone_table(methods: Sequence[MethodResult], task: str) -> Table:
    """The parts of one of a suite's mixes that it also has as tasks."""
    rows = [
        (*_name(method), part.part, *_beside_alone(part))
        for method in methods
        for part in mixed_parts(method)
        if part.task == task and part.difference is not None and method.feedback
    ]
    figures = numbers("mixed", "alone", "change", "95% interval")
    return Table(
        name="alone",
        title="Each part in the mix, minus the same task alone",
        columns=(METHOD, FEEDBACK, _PART, *figures, VERDICT),
        rows=tuple(rows),
    )


def _beside_alone(part: MixedPart) -> tuple[str, ...]:
    return (
        percent(part.score),
        percent(part.alone_score),
        points(part.difference),
        span(part.difference_interval),
        worded(part.verdict, part.verdict_cause) or NO_VERDICT,
    )


def _name(method: MethodResult) -> tuple[str, str]:
    return method_name(method), method.feedback or ""
