"""Cross-play: every agent partnered with every other, against one opponent."""

import itertools
from collections.abc import Sequence

from agents.arena.planning.entrants import Entry
from agents.arena.planning.plan import MAX_ENTRANTS, Entrant, Plan
from agents.players.wrappers.team import JOINT, Team
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError


def teams_of(singles: Sequence[Entry], rules: Rules) -> list[Entry]:
    """Make a team of every pair of agents, and of each agent with itself.

    The dealer is drawn at random, so a team of two is entered in only one order. In a team of
    three, one agent has two copies of the other as its partners.
    """
    if rules.teams is None:
        raise OspreyError("cross-play needs teams, as with --players 4 --teams 2")
    if any(len(single.player.members) > 1 for single in singles):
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
    entrants, players = zip(*members, strict=True)
    sources = [entrant.source for entrant in entrants]
    team, name = (
        Team(players),
        JOINT.join(entrant.name for entrant in entrants),
    )
    source = JOINT.join(sources) if all(sources) else None
    return Entry(Entrant(name, source, team.identity.weights_hash, None, entrants), team)


def singles_in(plan: Plan) -> tuple[Entrant, ...]:
    """Return the single agents from which the plan's teams were made."""
    return tuple(dict.fromkeys(single for team in plan.entrants for single in team.partners))


def team_numbers(plan: Plan) -> dict[tuple[str, str], int]:
    """Map the names of an agent and its partner to their team's index among the entrants."""
    teams = {
        (team.partners[0].name, team.partners[1].name): number
        for number, team in enumerate(plan.entrants)
        if len(team.partners) > 1
    }
    return {pair[::-1]: number for pair, number in teams.items()} | teams
