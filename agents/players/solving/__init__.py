"""Equilibria of two-player games of one round, found one deal at a time.

Between two deals nobody holds a card, so the *position* is public. Each position is the root of a
*subgame*, which ends at the next positions. A player's *role* is LEADER or DEALER, and every value
is the leader's score.
"""
