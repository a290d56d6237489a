"""What the same tokens would earn if they were spent on sampling."""

import attrs
from attrs.validators import ge, gt, le

from acebench.loading.baseline import Baseline

MAX_SAMPLES = 200


@attrs.frozen
class Vote(Baseline):
    """Learns nothing: the baseline's majority answer. --equal-cost sets its samples."""

    samples: int = attrs.field(default=1, validator=[ge(1), le(MAX_SAMPLES)])
    temperature: float = attrs.field(default=0.7, validator=[gt(0), le(2)])
