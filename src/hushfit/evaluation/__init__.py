"""Score a model, or choose its settings, privately."""

from hushfit.evaluation._evaluate import evaluate
from hushfit.evaluation._results import CalibrationBin, Evaluation, Search
from hushfit.evaluation._search import search

__all__ = ["CalibrationBin", "Evaluation", "Search", "evaluate", "search"]
