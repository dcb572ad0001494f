"""Cross-play: every agent partnered with every other, against one opponent."""

import itertools
from collections.abc import Sequence

from agents.arena.entrants import Entry, hash_of
from agents.arena.plan import MAX_ENTRANTS, Entrant, Plan
from agents.players.partners import JOINT, Team, team_of
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError


def teams_of(singles: Sequence[Entry], rules: Rules) -> list[Entry]:
    """The dealer is drawn by lot, so two partners need no turn in each other's seats.

    In a team of three, one agent has two copies of the other as its partners.
    """
    if rules.teams is None:
        raise OspreyError("cross-play needs teams, as with --players 4 --teams 2")
    if any(isinstance(single.agent, Team) for single in singles):
        raise OspreyError("cross-play makes the teams itself, so enter single agents")
    partners = rules.players // rules.sides - 1
    pairs = list(
        itertools.combinations_with_replacement(singles, 2)
        if partners == 1
        else itertools.product(singles, repeat=2)
    )
    if len(pairs) >= MAX_ENTRANTS:
        raise OspreyError(
            f"{len(singles)} agents make {len(pairs)} teams, past the limit of {MAX_ENTRANTS - 1}"
        )
    return [_team([first, *[second] * partners]) for first, second in pairs]


def _team(members: Sequence[Entry]) -> Entry:
    entrants, agents = zip(*members, strict=True)
    sources = [entrant.source for entrant in entrants]
    team, name = team_of(agents, sources), JOINT.join(entrant.name for entrant in entrants)
    source = JOINT.join(sources) if all(sources) else None
    return Entry(Entrant(name, source, hash_of(team), None, entrants), team)


def singles_in(plan: Plan) -> tuple[Entrant, ...]:
    """The agents that were entered."""
    return tuple(dict.fromkeys(single for team in plan.entrants for single in team.partners))


def team_numbers(plan: Plan) -> dict[tuple[str, str], int]:
    """For an agent and its partner, the number of their team among the entrants."""
    teams = {
        (team.partners[0].name, team.partners[1].name): number
        for number, team in enumerate(plan.entrants)
        if len(team.partners) > 1
    }
    return {pair[::-1]: number for pair, number in teams.items()} | teams
