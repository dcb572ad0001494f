"""The tuning constants of the searches, in one record.

Kernels read `PARAMS.name` as a constant, so a field can size a `scratch` array, and a change here
recompiles them. A *world* is a guess at all the hidden cards that fits the mover's view. *Work* is
a clock that runs alike on every machine: to make or to list one move costs one unit.
"""

from typing import NamedTuple

MAX_EFFORT = 1_000_000  # No search may be asked for more worlds or iterations than this.


class SearchParameters(NamedTuple):
    """The tuning constants of `search`, `ismcts` and `champion`."""

    # --- The costs of a search's steps ---

    # Scoring one move with the network costs this much work.
    network_work: int = 24
    # Valuing one move as `expert` does costs this much work.
    expert_work: int = 6
    # Sampling one world costs this much work.
    sampling_work: int = 8

    # --- The solver of the last deal (last_deal_search.py) ---

    # The solver starts only if the cards left can be played in at most this many orders, which is
    # as many as two hands of four have.
    max_card_orders: int = 576
    # The solver gives up once it has listed more moves than this.
    max_solver_nodes: int = 6000
    # Each point of a side's margin adds this to its payoff, which settles ties between moves that
    # win equally often.
    margin_weight: float = 0.002
    # In the last deal an opponent is taken to play a tempting move, and not its best one, with this
    # probability. This trembling hand makes a search set traps in a lost position.
    tremble: float = 0.15

    # --- The playouts of `search` (rollouts.py) ---

    # `search` plays out only this many moves, those that `expert` values most.
    search_candidates: int = 16
    # A turn within a playout considers at most this many moves, those that `greedy` values most.
    max_playout_moves: int = 64
    # `search` may do this much work for each world that it was asked for.
    search_work_per_world: int = 10_000
    # A search of fewer worlds than this still gets the work of this many, so that it can draw them.
    least_budgeted_worlds: int = 128
    # That does not apply with more cards than this on the table, where every playout is costly.
    crowded_table: int = 12
    # A playout that starts before the last two deals adds this much for each point of margin,
    # because over so many turns the points say more about a move than the win alone does.
    points_weight: float = 0.1

    # --- The budget of `ismcts` (ismcts.py) ---

    # `ismcts` may do this much work for each iteration that it was asked for.
    work_per_iteration: int = 3000

    # --- The model of the other seats (opponent_model.py) ---

    # Below the root, the network and `expert` rate at most this many moves of a position, those
    # that `greedy` values most.
    max_scored_moves: int = 12
    # The model takes a seat to play a uniformly random move with this probability, so that no move
    # makes a world impossible.
    model_epsilon: float = 0.1
    # A world's likelihood rests on the moves of at most this many of the latest turns.
    likelihood_turns: int = 12
    # Before any of its moves is seen, a seat is taken to play like `expert` with this probability,
    # and otherwise like the network.
    expert_prior: float = 0.25
    # However a seat has played, neither of those two styles gets a lower probability than this.
    min_style_probability: float = 0.05

    # --- The model of a target (target_model.py) ---

    # This takes the place of `model_epsilon` for a target, whose strategy is known.
    target_epsilon: float = 0.002
    # The solver passes over a move that the target makes with a lower probability than this.
    min_target_probability: float = 0.02
    # `network_work` is the cost of a network with this many weights. A target's larger network
    # costs more in proportion, so that a search takes about as long against any target.
    usual_weights: int = 50_000
    # In a sampled world with more card orders than this, the solver takes a target's network to
    # play its best. Pruning then allows far more worlds, which gains more than the model would.
    max_network_orders: int = 16

    # --- The rounds after this one (round_values.py) ---

    # The outlook plays this many rounds greedily, and draws the later rounds' points from them.
    outlook_rounds: int = 96
    # A probability of winning is the mean over this many simulated ends of the game. Any number of
    # sides divides it, so each side gets each seat equally often.
    outlook_trials: int = 120
    # With more rounds to come than this, the outlook is not used, because one point is then worth
    # much the same as another.
    outlook_horizon: int = 8
    # The outlook remembers the probabilities of winning for up to this many sets of points.
    outlook_cache_size: int = 512

    # --- The playouts of `champion` (network_playouts.py) ---

    # In a short playout the mover plays at most this many cards, and the network judges the rest.
    short_playout_turns: int = 3
    # The table that remembers the network's answers and the worlds' likelihoods has this many
    # entries.
    memo_size: int = 2**14
    # These are the sizes of the tables that remember moves' scores and the solver's results.
    scored_moves_size: int = 2**15
    solved_size: int = 2**13

    # --- The budget of `champion` (champion.py) ---

    # At the root the network scores at most this many moves, those that `greedy` values most.
    max_root_moves: int = 256
    # Only this many moves enter the race, those that the network likes best.
    champion_candidates: int = 8
    # A search may do this much work for each world that it was asked for.
    work_per_world: int = 200
    # A deal of more cards than this has more choices and noisier worlds. Its budget of work shrinks
    # in proportion, and the weight of the network's prior grows.
    usual_deal: int = 8
    # The extended features take longer to compute, so they scale the budget and the prior as a deal
    # this many times the usual one would.
    extended_cost: float = 1.5
    # With hands smaller than this there is time for them, and `extended_cost` does not apply.
    extended_cost_hand_size: int = 4
    # This many turns at the end of a round are late, and playouts from them go to the round's end.
    # Earlier playouts are short.
    late_turns: int = 16
    # An early search gets this fraction of the worlds and of the work.
    early_budget: float = 0.3
    # With more cards in hand than this, early playouts are too noisy to improve on the network,
    # which then chooses alone.
    max_early_hand: int = 4
    # With more sides than this, the network likewise chooses the early moves alone.
    max_early_sides: int = 4

    # --- The race between the moves of `champion` (champion.py) ---

    # The moves are compared, and the losers dropped, each time this many worlds have been played.
    worlds_per_check: int = 16
    # A move leaves the race once it is this many standard errors behind the leader.
    z_score: float = 3.0
    # A move also leaves once it could not beat the leader by more than this much expected score.
    indifference: float = 0.0003
    # The network's prior values each unit of a move's logit at this much expected score.
    logit_value: float = 0.02
    # The network's prior counts as this many worlds, early and late in a round.
    prior_worlds: tuple[float, float] = (6.0, 4.0)
    # This is added to two moves' sum of squared differences, early and late in a round. It stands
    # for a rare world, not drawn yet, in which two moves that have always tied would differ.
    prior_squares: tuple[float, float] = (0.02, 0.5)


PARAMS = SearchParameters()
