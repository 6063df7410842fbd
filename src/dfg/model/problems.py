"""The three ways to state a problem, and the form that each takes."""

from typing import Any

from dfg.errors import InvalidInputError
from dfg.model.factored import FactoredModel
from dfg.model.flat import Model
from dfg.model.pomdp import Pomdp

AnyModel = Model | FactoredModel | Pomdp


def as_played(problem: Any) -> Model | FactoredModel:
    """What an agent keeps its belief on."""
    if isinstance(problem, Model | FactoredModel):
        return problem
    if isinstance(problem, Pomdp):
        return problem.as_model
    raise InvalidInputError(
        "model must be a dfg.Model, a dfg.FactoredModel or a dfg.Pomdp; got a "
        f"{type(problem).__name__}."
    )


def as_model(problem: Any) -> Model:
    """Its flat tables, which take and give beliefs on the states that the user speaks of."""
    model = as_played(problem)
    return model if isinstance(model, Model) else model.flattening.stated
