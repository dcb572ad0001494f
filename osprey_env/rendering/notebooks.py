"""The picture that a notebook shows for a `Game` or a `View`."""

from osprey_env.core.one_game.game import Game, View


def register_pictures() -> None:
    """Give both classes the method that notebooks look for. `core` cannot import what draws it."""
    for kind in (Game, View):
        setattr(kind, "_repr_png_", _as_png)  # noqa: B010 (the classes do not declare it)


def _as_png(position: Game | View) -> bytes:
    """The picture of a view has no hidden card."""
    from osprey_env.rendering.picture import as_png  # noqa: PLC0415 (Pillow is slow to import)

    return as_png(position)
