"""What Python users and the command line call."""

from typing import Any

from acebench.errors import Stopped
from acebench.experiment.options import read_options
from acebench.experiment.plan import planned
from acebench.experiment.resume import new_folder
from acebench.experiment.schedule import execute
from acebench.report.progress import Bars
from acebench.report.publish import publish
from acebench.report.summary import Summary, summarise
from acebench.runlog.reader import Run
from acebench.runlog.writer import claim


def run(method: Any = None, *, progress: bool = True, **options: Any) -> Summary:
    """Run or resume an experiment. The arguments are the flags of `acebench run`.

    `method` is a name, a class or an instance, or a list of them. `set` and `sweep` are
    dictionaries, such as `{"ace.rounds": 1}`. Unless every cell finishes, this raises an
    `acebench.Error`, whose `summary` has the results so far.
    """
    with planned(read_options({"method": method, **options})) as plan:
        folder = plan.options.out or new_folder()
        with claim(folder):
            with Bars(shown=progress) as bars:
                error = execute(plan, folder, bars.watch)
            finished = Run(folder)
            try:
                summary = publish(finished)
            except Stopped as full_disk:
                error, summary = error or full_disk, summarise(finished, current_only=True)
    if error is not None:
        error.summary = summary
        raise error
    return summary
