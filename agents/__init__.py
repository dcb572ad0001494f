"""Everything that plays, learns or compares. Names load on first use, so torch is optional here.

`__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
