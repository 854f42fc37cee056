"""Check a model's receipt, and that the rest of the model agrees with it."""

from hushfit._model.model import Model
from hushfit._receipt.known_mechanisms import KNOWN
from hushfit._receipt.verify import Verdict, verify


def verify_model(model: Model) -> Verdict:
    """The verdict on its receipt, which must also agree with the rest of the model."""
    epsilon, faults = verify(model.receipt)
    for name in ("epsilon", "delta", "neighbors"):
        claim = getattr(model.receipt, name)
        if (asked := model.parameters.get(name, claim)) != claim:
            faults.append(f"the model was fitted with {name} {asked}, but its receipt says {claim}")
    for name in sorted(KNOWN.keys() & {line.mechanism for line in model.receipt.releases}):
        if KNOWN[name].local:
            faults.append(f"{name!r} is of the local model, which saves no model file")
        elif KNOWN[name].public_count and model.weighted:
            faults.append(f"{name!r} needs rows without weights, but the model is weighted")
    return Verdict(epsilon, faults)
