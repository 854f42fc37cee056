"""Draw a guarantee: its delta(epsilon) curve beside the best attacker's trade-off."""

import io
from pathlib import Path

from hushfit._utils.arrays import Floats
from hushfit._utils.atomic import write_atomically


def save_curves(
    path: Path, title: str, profile: tuple[Floats, Floats], tradeoff: tuple[Floats, Floats]
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    figure.suptitle(title)
    left, right = figure.subplots(1, 2)
    left.plot(*profile)
    left.set(xlabel="epsilon", ylabel="delta", title="Guarantees that hold")
    if profile[1].max() > 0:
        left.set_yscale("log")
    right.plot(*tradeoff, label="best possible attack")
    right.plot([0, 1], [1, 0], linestyle="--", color="grey", label="guessing")
    right.set(xlabel="false positive rate", ylabel="false negative rate", xlim=(0, 1), ylim=(0, 1))
    right.set_title("Testing for one record")
    right.legend()
    for axes in (left, right):
        axes.grid(alpha=0.3)
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower())
    write_atomically(path, image.getvalue())
