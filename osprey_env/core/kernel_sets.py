"""The kernels that each way of playing calls, for `compile_ahead`, slowest to compile first."""

from osprey_env.engine import batch, listing, single

GAME_BY_ACTIONS = (
    single.step,
    single.observe,
    single.rewards,
    single.action_mask,
    batch.shares_of_win,
)
GAME_BY_MOVES = single.start, single.play, single.legal_moves, single.take_view
TABLES = batch.advance, batch.restart, batch.take_views, batch.shares_of_win, batch.gather
TABLES_BY_MOVES = *TABLES, listing.list_all
TOURNAMENT_TOTALS = batch.derive_keys, batch.refresh, batch.add_point_sources
