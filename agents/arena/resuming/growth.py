"""How the tournament that is asked for relates to the one that a file holds."""

import dataclasses

from agents.arena.planning.plan import EarlierStage, Entrant, Plan
from agents.players.networks.pretrained import FirstPpo
from osprey_env.support.errors import OspreyError, brief

_NAME_THEM_AGAIN = "; to go on with it, enter all of those in order, with --names if need be"


def reconciled(stored: Plan, asked: Plan) -> Plan:
    """Return the asked plan, with its games numbered as the stored plan numbers them.

    The asked plan may have more decks or more entrants, or be an earlier stage of the stored one.
    Any other tournament is refused.
    """
    for stage, earlier in enumerate(stored.earlier):
        if earlier.names == asked.names and asked.decks <= earlier.decks:
            stored = dataclasses.replace(stored.before(stage), block_size=asked.block_size)
            break
    if asked.rules == stored.rules:  # The stored games list their points in that one's order.
        asked = dataclasses.replace(asked, rules=stored.rules)
    elif not all(isinstance(plan.rules.variant, str) for plan in (stored, asked)):
        own, other = stored.rules, asked.rules.beside(stored.rules)
        raise OspreyError(f"it holds another tournament, of {own}, not of {other}")
    is_joined = set(stored.names) < set(asked.names)
    old, new = _identity_of(stored), _identity_of(asked)
    for name in (name for name in old if old[name] != new.get(name)):
        if not (name == "entrants" and is_joined):
            advice = _NAME_THEM_AGAIN * (name == "entrants")
            if old.get(name.replace("weights", "source")) == "ppo-1":
                advice = "; that agent is now ppo-1, which --names can give its old name"
            raise OspreyError(
                f"it holds another tournament, with {name} {brief(old[name])}, "
                f"not {brief(new[name])}{advice}"
            )
    earlier_stages = stored.earlier + (EarlierStage(stored.names, stored.decks),) * is_joined
    if earlier_stages and asked.decks < earlier_stages[-1].decks:
        raise cannot_shrink(earlier_stages[-1].decks, asked)
    block_size = (asked if is_joined else stored).block_size
    return dataclasses.replace(asked, earlier=earlier_stages, block_size=block_size)


def cannot_shrink(decks: int, asked: Plan) -> OspreyError:
    return OspreyError(
        f"it holds a tournament of {decks:,} decks, which cannot shrink to {asked.decks:,}"
    )


def _identity_of(plan: Plan) -> dict[str, object]:
    """The facts on which two plans must agree to be one tournament, by their names in a refusal."""
    return {
        "schedule": plan.kind,
        "entrants": list(plan.names),
        **{f"weights of {entrant.name}": entrant.weights_hash for entrant in plan.entrants},
        **{f"version of {entrant.name}": entrant.version for entrant in plan.entrants},
        **{f"source of {entrant.name}": _source_of(entrant) for entrant in plan.entrants},
        "variant": plan.rules.variant,
        **plan.rules.settings(),
        "until decided": plan.level is not None,
        **{name: getattr(plan, name) for name in ("seed", "level", "move_timeout")},
    }


def _source_of(entrant: Entrant) -> str | None:
    """An entrant's source. Older files say `ppo` for the weights that are now named `ppo-1`."""
    is_frozen = entrant.source == "ppo" and entrant.weights_hash == FirstPpo().identity.weights_hash
    return "ppo-1" if is_frozen else entrant.source
