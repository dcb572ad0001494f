"""Settings that read as their defaults, and yet are known not to have been given.

`TrainConfig().players` reads 2, and `dataclasses.replace` passes whatever it reads on to the copy.
A copy for Scopone must still get Scopone's four players, unless the caller asked for two.
"""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Self

from osprey_env.core.ruleset.rules import CLASSIC, Rules, RuleSettings

_CLASSIC_DEFAULTS = {"players": CLASSIC.players, "capture": CLASSIC.capture}


@dataclasses.dataclass(frozen=True)
class _FirstField:
    """A base class whose field precedes all the settings, and is left out of `fields`."""

    _unset: dataclasses.InitVar[Mapping[str, object] | None] = dataclasses.field(
        default=None, kw_only=True
    )


class UnsetSettings(RuleSettings, _FirstField):
    """Settings whose `players` and `capture` read as Osprey's defaults if they were not given.

    `vars` holds None for a setting that was not given. Equality, hashing, `repr`, copying and
    pickling all go by `vars`.
    """

    def __init_subclass__(cls) -> None:
        """Let a subclass be an ordinary dataclass, which knows nothing of `_unset`."""
        own = vars(cls)
        for name in {"__eq__", "__hash__", "__repr__"} - own.keys():
            setattr(cls, name, getattr(cls, name))  # `dataclass` keeps what a class defines itself.
        if (check := own.get("__post_init__")) and check.__code__.co_argcount == 1:
            cls.__post_init__ = lambda self, _unset=None: check(self)  # type: ignore[attr-defined]

    def __new__(cls, *_: object, **arguments: object) -> Self:
        """Keep a setting unset if `dataclasses.replace` only copied its default.

        `replace` passes its caller's changes first, and then the other fields in their order. So
        the arguments that follow `_unset`, which is the first field, were not given by the caller.
        """
        settings = super().__new__(cls)
        if isinstance(unset := arguments.get("_unset"), Mapping):
            for name in itertools.dropwhile(lambda name: name != "_unset", arguments):
                if name in unset and arguments[name] is unset[name]:
                    vars(settings)[name] = None
        return settings

    @property
    def _unset(self) -> Mapping[str, object]:
        """The default of each setting that was not given, for `replace` to pass to a copy."""
        return {name: each for name, each in _CLASSIC_DEFAULTS.items() if vars(self)[name] is None}

    def all_rules(self) -> list[Rules]:
        return [self.rules()]

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(frozenset(vars(self).items()))

    def __repr__(self) -> str:
        shown = (f"{field.name}={vars(self)[field.name]!r}" for field in dataclasses.fields(self))
        return f"{type(self).__qualname__}({', '.join(shown)})"


@dataclasses.dataclass(frozen=True)
class _DefaultOnReading:
    """A descriptor that reads None as the classic default, if every game played is Osprey."""

    name: str

    def __get__(self, settings: UnsetSettings | None, owner: type | None = None) -> object:
        if settings is None:
            return None
        given = vars(settings)[self.name]
        if given is None and all(each.variant == CLASSIC.variant for each in settings.all_rules()):
            return _CLASSIC_DEFAULTS[self.name]
        return given

    def __set__(self, settings: UnsetSettings, value: object) -> None:
        """Store the argument of `__init__`, unless `__new__` has marked the setting as unset."""
        vars(settings).setdefault(self.name, value)


for _name in _CLASSIC_DEFAULTS:
    setattr(UnsetSettings, _name, _DefaultOnReading(_name))
