"""Scorers that break SCORE-1. `says` is what the check must say of each."""

import itertools
import signal

import acebench


class Careless:
    breaks = "SCORE-1"


class RaisesOnProse(Careless):
    says = "would stop a run.\n.*ValueError"

    def score(self, sample, answer):
        return float(answer) == float(sample.label)


class OutOfRange(Careless):
    says = "would stop a run"

    def score(self, sample, answer):
        return 100 * (answer == sample.label)


class MainThreadOnly(Careless):
    says = "would stop a run.\n.*main thread"

    def score(self, sample, answer):
        signal.signal(signal.SIGALRM, signal.getsignal(signal.SIGALRM))
        return answer == sample.label


class Tires(Careless):
    says = "gives the same answer different scores"

    def __init__(self):
        self.calls = itertools.count()

    def score(self, sample, answer):
        return next(self.calls) < 20 and answer == sample.label


class AnswerInLabel(Careless):
    says = "accepts any answer.\n.*gave '' full marks"

    def score(self, sample, answer):
        return answer in sample.label


class RefusesGold(Careless):
    says = "does not accept the label"

    def score(self, sample, answer):
        return answer == f"<{sample.label}>"


class WrongExample(Careless):
    says = "fails its own example"
    examples = [("oak", "Oak", 1)]

    def score(self, sample, answer):
        return answer == sample.label


@acebench.hookimpl
def acebench_scorers():
    return {each.__name__: each for each in Careless.__subclasses__()}
