"""What plays a seat, and how it is asked for moves.

Where an agent is loaded or checked, `as_player` adapts it once into a `Player`. In the other
direction, `PlayerAgent` gives a `Player` the public methods, and is what `agents.load` returns.

A `Dispatcher` groups views by the player that is to move, asks each player once, and reports the
ends of games. Playouts, environments, the league, tournaments and the page each use one, with their
own seeds. `GameLoop` asks a dispatcher at many tables, and makes the moves.

Wrappers make a player from others, such as a team or a timed player. Concurrency is no wrapper,
because a batch would wait for its slowest answer. `InFlight` lets each game go on by itself.
"""
