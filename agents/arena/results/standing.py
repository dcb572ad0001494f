"""One row of a tournament's standings."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Standing:
    """One entrant's results. Fields that end in `_low` and `_high` bound a 95% interval."""

    name: str
    """The entrant."""
    score: float
    """Its mean share of the win."""
    score_low: float
    score_high: float
    margin: float
    """Its mean points, less the mean of the other sides'."""
    margin_low: float
    margin_high: float
    rating: float
    """Its Bradley-Terry rating, on the Elo scale."""
    rating_low: float
    rating_high: float
    nash_weight: float | None
    """Its weight in the Nash mix. None unless all the entrants met."""
    nash_average: float | None
    """Its head-to-head score against the Nash mix."""
    forfeits: int
    """How many games it forfeited."""
    weights_hash: str | None
    """The hash of its weights, if it has one."""
    against: str
    """Whom the score and the margin are against."""
