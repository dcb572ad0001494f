"""When a stored tournament can become the one that is asked for."""

import dataclasses
from typing import Any

from agents.arena.plan import EarlierStage, Plan
from osprey_env.core.notation import names_of
from osprey_env.support.errors import OspreyError, brief


def grown(stored: Plan, asked: Plan) -> Plan:
    """The plan that keeps every stored game. Only the decks and the entrants may have grown."""
    is_joined = set(stored.names) < set(asked.names)
    old, new = _facts(stored), _facts(asked)
    for name in (name for name in old if old[name] != new.get(name)):
        if not (name == "entrants" and is_joined):
            raise OspreyError(
                f"it holds another tournament, with {name} {brief(old[name])}, "
                f"not {brief(new[name])}"
            )
    if asked.decks < stored.decks:
        raise OspreyError(
            f"it holds a tournament of {stored.decks:,} decks, which cannot shrink to "
            f"{asked.decks:,}"
        )
    if not is_joined:
        return dataclasses.replace(stored, decks=asked.decks)
    earlier = (*stored.earlier, EarlierStage(stored.names, stored.decks))
    return dataclasses.replace(asked, earlier=earlier)


def _facts(plan: Plan) -> dict[str, Any]:
    return {
        "schedule": plan.kind,
        "entrants": list(plan.names),
        **{f"weights of {entrant.name}": entrant.weights_hash for entrant in plan.entrants},
        **{f"source of {entrant.name}": entrant.source for entrant in plan.entrants},
        "variant": plan.rules.variant,
        **vars(plan.rules) | {"cards": names_of(plan.rules.cards)},
        **{name: getattr(plan, name) for name in ("seed", "level", "move_timeout")},
    }
